// The contract family: a semiring over two operands that each have axes of their own, then an
// epilogue. This is its main loop for a CPU. Any expression can be an operand, since it is
// evaluated once for each stage: a convolution's window is staged like a matrix.
//
// Its plan also has:
//
//   Leaf, Monoid              from leaves.h
//   kRows, kColumns, kReduced the axes of each role. kResults is the batches, then rows, then
//                             columns, and a step has one point of the batches
//   kBlockRows, kBlockLines   the register block
//   kRowsByDepth, kColumnsByDepth  along what each operand's lines run
//   kRowsInPlace              whether the rows are a plain load that the leaf can take as it lies
//   kPitch                     in words, of rows that are staged by depth
//   Rows, Columns             a line of each operand
//   NoteRows, NoteColumns, NoteWrite  the contiguous accesses of those two and of Write

#ifndef KERNELS_FAMILIES_CPU_CONTRACT_H_
#define KERNELS_FAMILIES_CPU_CONTRACT_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/mma.h"
#include "kernels/tile/cpu/slab.h"
#include "kernels/tile/cpu/stage.h"

namespace tilepool::tile {

template <typename Plan>
class Contraction {
 public:
  static constexpr int kBlockColumns = Plan::kBlockLines * kLanes;

  TILE_INLINE Contraction(const Step& step, const Box<Plan>& box)
      : box_(box),
        strip_(static_cast<Word*>(step.strip)),
        rows_{.base = static_cast<Word*>(step.rows),
              .words = Pieces(VolumeOf<Plan::kReduced>(box), Leaf::kPerWord)},
        columns_{.base = static_cast<Word*>(step.columns), .words = rows_.words},
        panels_(Pieces(VolumeOf<Plan::kColumns>(box), kBlockColumns)) {}

  // Only a step of whole blocks and words does without a stage, which would pad them.
  [[nodiscard]] TILE_INLINE bool ReadsRowsInPlace() const {
    return Plan::kRowsInPlace && VolumeOf<Plan::kRows>(box_) % Plan::kBlockRows == 0 &&
           VolumeOf<Plan::kReduced>(box_) % Leaf::kPerWord == 0;
  }

  TILE_INLINE void StageRows(Plan& plan) const {
    const auto operand = [&](auto at, auto lanes)
                             TILE_LAMBDA { return Leaf::Row(plan.Rows(at, lanes)); };
    if constexpr (Plan::kRowsByDepth) {
      tile::StageRows<Leaf, Plan::kRows, Plan::kReduced, Plan::kBlockRows, Plan::kPitch,
                      Plan::kPeels>(operand, box_, CornerOf<Plan>(box_), rows_.base);
    } else {
      StageByWidth<Leaf, Plan::kRows, Plan::kReduced, Plan::kPeels>(
          operand, box_, CornerOf<Plan>(box_), strip_, rows_);
    }
  }

  TILE_INLINE void StageColumns(Plan& plan) const {
    const auto operand = [&](auto at, auto lanes)
                             TILE_LAMBDA { return Leaf::Column(plan.Columns(at, lanes)); };
    if constexpr (Plan::kColumnsByDepth) {
      StageByDepth<Leaf, Plan::kColumns, Plan::kReduced, Plan::kPitch, Plan::kPeels>(
          operand, box_, CornerOf<Plan>(box_), strip_, columns_);
    } else if constexpr (Leaf::kPerWord == 1 && Plan::kColumns.size == 1) {
      StageLines<Plan::kColumns[0], Plan::kReduced, Plan::kPeels>(operand, box_,
                                                                  CornerOf<Plan>(box_), columns_);
    } else {
      StageByWidth<Leaf, Plan::kColumns, Plan::kReduced, Plan::kPeels>(
          operand, box_, CornerOf<Plan>(box_), strip_, columns_);
    }
    if constexpr (Leaf::kBias != 0) Block::NoteBias(columns_, panels_);
  }

  TILE_INLINE void Multiply(Plan& plan, void* slab, bool first, const Runs& ahead) const {
    const i64 blocks = Pieces(VolumeOf<Plan::kRows>(box_), Plan::kBlockRows);
    Prefetcher prefetcher =
        ahead.Spread(blocks * panels_ * (columns_.words / Block::kWordsPerTurn));
    for (i64 block = 0; block < blocks; ++block) {
      Word* sums = static_cast<Word*>(slab) + (block * Plan::kBlockRows * panels_ * kBlockColumns);
      Block::Multiply(RowsOf(plan, block), columns_, panels_, sums, first, prefetcher);
    }
  }

 private:
  using Leaf = Plan::Leaf;
  using Word = Plan::Monoid::Number;
  using Block = Mma<Leaf, Plan::kBlockRows, Plan::kBlockLines>;
  static constexpr i64 kPitchBytes = Plan::kPitch * sizeof(Word);

  TILE_INLINE auto RowsOf(Plan& plan, i64 block) const {
    const Word* staged = rows_.base + (block * Plan::kBlockRows * Plan::kPitch);
    if constexpr (Plan::kRowsInPlace) {
      using Anywhere = Rows<Word, i64, 1>;
      if (!ReadsRowsInPlace()) return Anywhere{.first = staged, .pitch = kPitchBytes};
      const u64 first = AddressOfRow(plan, block * Plan::kBlockRows);
      const u64 second = AddressOfRow(plan, (block * Plan::kBlockRows) + 1);
      return Anywhere{.first = reinterpret_cast<const void*>(first),
                      .pitch = static_cast<i64>(second - first)};
    } else if constexpr (Plan::kRowsByDepth) {
      return Rows<Word, Fixed<kPitchBytes>, 1>{.first = staged};
    } else {
      return Rows<Word, Fixed<sizeof(Word)>, Plan::kBlockRows>{.first = rows_[block]};
    }
  }

  TILE_INLINE u64 AddressOfRow(Plan& plan, i64 row) const {
    Point<Plan> at = CornerOf<Plan>(box_);
    at[Plan::kRows.Last()] += row;
    u64 address = 0;
    plan.NoteRows(
        at, [&](auto tensor, i64 position) TILE_LAMBDA { address = tensor.AddressOf(position); });
    return address;
  }

  Box<Plan> box_;
  Word* strip_;
  Panels<Word, Plan::kBlockRows> rows_;
  Panels<Word, kBlockColumns> columns_;
  i64 panels_;  // Of columns.
};

template <typename Plan>
TILE_INLINE void NoteWhatComesNext(Plan& plan, const Step& step, Runs& runs) {
  constexpr List kRows =
      Plan::kRowsByDepth ? Plan::kRows.Then(Plan::kReduced) : Plan::kReduced.Then(Plan::kRows);
  constexpr List kColumns = Plan::kColumnsByDepth ? Plan::kColumns.Then(Plan::kReduced)
                                                  : Plan::kReduced.Then(Plan::kColumns);
  runs.Add<Plan, Plan::kResults>(step.last ? step.box : nullptr,
                                 [&](auto at, auto note) TILE_LAMBDA { plan.NoteWrite(at, note); });
  runs.Add<Plan, kColumns>(step.next_columns,
                           [&](auto at, auto note) TILE_LAMBDA { plan.NoteColumns(at, note); });
  runs.Add<Plan, kRows>(step.next_rows,
                        [&](auto at, auto note) TILE_LAMBDA { plan.NoteRows(at, note); });
}

template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const Slab<Plan, Plan::kColumns.size, Contraction<Plan>::kBlockColumns> slab(step, box);
  if (step.merges) {
    slab.Merge();
  } else {
    const Contraction<Plan> contraction(step, box);
    if (!step.columns_are_staged) contraction.StageColumns(plan);
    if (!step.rows_are_staged && !contraction.ReadsRowsInPlace()) contraction.StageRows(plan);
    Runs ahead;
    NoteWhatComesNext(plan, step, ahead);
    contraction.Multiply(plan, step.slab, step.first, ahead);
  }
  if (step.last) slab.Drain(plan);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_CONTRACT_H_
