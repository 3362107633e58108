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
//   kPitch                    in words, of rows that are staged by depth
//   Rows, Columns             a line of each operand
//   NoteRows, NoteColumns, NoteWrite  the contiguous accesses of those two and of Write

#ifndef KERNELS_FAMILIES_CONTRACT_H_
#define KERNELS_FAMILIES_CONTRACT_H_

#include "kernels/tile/cpu/mma.h"
#include "kernels/tile/cpu/stage.h"
#include "kernels/tile/plan.h"
#include "kernels/tile/slab.h"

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
    } else {
      StageByWidth<Leaf, Plan::kColumns, Plan::kReduced, Plan::kPeels>(
          operand, box_, CornerOf<Plan>(box_), strip_, columns_);
    }
    if constexpr (Leaf::kBias != 0) Block::NoteBias(columns_, panels_);
  }

  TILE_INLINE void Multiply(void* slab, bool first, const Runs& ahead) const {
    const i64 blocks = Pieces(VolumeOf<Plan::kRows>(box_), Plan::kBlockRows);
    Prefetcher prefetcher =
        ahead.Spread(blocks * panels_ * (columns_.words / Block::kWordsPerTurn));
    for (i64 block = 0; block < blocks; ++block) {
      const Word* rows = Plan::kRowsByDepth ? rows_.base + (block * Plan::kBlockRows * Plan::kPitch)
                                            : rows_[block];
      Word* sums = static_cast<Word*>(slab) + (block * Plan::kBlockRows * panels_ * kBlockColumns);
      Block::Multiply(rows, columns_, panels_, sums, first, prefetcher);
    }
  }

 private:
  using Leaf = Plan::Leaf;
  using Word = Plan::Monoid::Number;
  using Block =
      Mma<Leaf, Plan::kBlockRows, Plan::kBlockLines, Plan::kRowsByDepth ? Plan::kPitch : 1,
          Plan::kRowsByDepth ? 1 : Plan::kBlockRows>;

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
    if (!step.rows_are_staged) contraction.StageRows(plan);
    Runs ahead;
    NoteWhatComesNext(plan, step, ahead);
    contraction.Multiply(step.slab, step.first, ahead);
  }
  if (step.last) slab.Drain(plan);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CONTRACT_H_
