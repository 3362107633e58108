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
//   kRowsInPlace, RowAddress  whether the rows are a plain load that the leaf can take as it lies
//   kPitch                    in words, of rows that are staged by depth
//   Rows, Columns             a line of each operand
//   kRowsRun, kColumnsRun, kWriteRun  the axes that the lines of those two and of Write run through
//   NoteRows, NoteColumns, NoteWrite  add what the three touch in a box to some Runs
//   kBoundedAxis              -1, or an axis on which no term outside Bounds(at) is kept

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

  // Only a step of whole words does without a stage, which would pad them.
  [[nodiscard]] TILE_INLINE bool ReadsRowsInPlace() const {
    return Plan::kRowsInPlace && VolumeOf<Plan::kReduced>(box_) % Leaf::kPerWord == 0;
  }

  TILE_INLINE void StageRows(Plan& plan) const {
    const auto operand = [&](auto at, auto lanes)
                             TILE_LAMBDA { return Leaf::Row(plan.Rows(at, lanes)); };
    const Box<Plan> box = RunTogether<Plan::kRowsRun>(box_);
    if constexpr (Plan::kRowsByDepth) {
      tile::StageRows<Leaf, Plan::kRows, Plan::kReduced, Plan::kBlockRows, Plan::kPitch,
                      Plan::kPeels>(operand, box, CornerOf<Plan>(box), rows_.base);
    } else {
      StageByWidth<Leaf, Plan::kRows, Plan::kReduced, Plan::kPeels>(
          operand, box, CornerOf<Plan>(box), strip_, rows_);
    }
  }

  TILE_INLINE void StageColumns(Plan& plan) const {
    const auto operand = [&](auto at, auto lanes)
                             TILE_LAMBDA { return Leaf::Column(plan.Columns(at, lanes)); };
    const Box<Plan> box = RunTogether<Plan::kColumnsRun>(box_);
    if constexpr (Plan::kColumnsByDepth) {
      StageByDepth<Leaf, Plan::kColumns, Plan::kReduced, Plan::kPitch, Plan::kPeels>(
          operand, box, CornerOf<Plan>(box), strip_, columns_);
    } else if (Leaf::kPerWord == 1 && VolumeOf<Plan::kColumns.Outer()>(box) == 1) {
      if constexpr (Leaf::kPerWord == 1) {
        StageLines<Plan::kColumns.Last(), Plan::kReduced, Plan::kPeels>(
            operand, box, CornerOf<Plan>(box), columns_);
      }
    } else if constexpr (Leaf::kPerWord > 1 || Plan::kColumns.size > 1) {
      StageByWidth<Leaf, Plan::kColumns, Plan::kReduced, Plan::kPeels>(
          operand, box, CornerOf<Plan>(box), strip_, columns_);
    }
    if constexpr (Leaf::kBias != 0) Block::NoteBias(columns_, panels_);
  }

  TILE_INLINE void Multiply(Plan& plan, void* slab, bool first, const Runs& ahead) const {
    const i64 blocks = Pieces(VolumeOf<Plan::kRows>(box_), Plan::kBlockRows);
    Prefetcher prefetcher =
        ahead.Spread(blocks * panels_ * (columns_.words / Block::kWordsPerTurn));
    const i64 lines = Pieces(VolumeOf<Plan::kColumns>(box_), kLanes);
    Point<Plan> row = CornerOf<Plan>(box_);
    for (i64 block = 0; block < blocks; ++block) {
      Word* sums = static_cast<Word*>(slab) + (block * Plan::kBlockRows * panels_ * kBlockColumns);
      Block::Multiply(RowsOf(plan, block, row), columns_, lines, sums, first, prefetcher);
    }
  }

 private:
  using Leaf = Plan::Leaf;
  using Word = Plan::Monoid::Number;
  using Block = Mma<Leaf, Plan::kBlockRows, Plan::kBlockLines>;

  // `at` is the block's first row, and becomes the next block's.
  TILE_INLINE auto RowsOf(Plan& plan, i64 block, Point<Plan>& at) const {
    const Word* staged = rows_.base + (block * Plan::kBlockRows * Plan::kPitch);
    if constexpr (Plan::kRowsInPlace) {
      RowsInPlace<Word, Plan::kBlockRows> rows;
      for (i64 row = 0; row < Plan::kBlockRows; ++row, MoveOn(at)) {
        const void* start =
            ReadsRowsInPlace() ? PointerTo(plan.RowAddress(at)) : staged + (row * Plan::kPitch);
        rows.starts[row] = static_cast<const u8*>(start);
      }
      return rows;
    } else if constexpr (Plan::kRowsByDepth) {
      return StagedRows<Word, Plan::kPitch, 1>{.first = staged};
    } else {
      return StagedRows<Word, 1, Plan::kBlockRows>{.first = rows_[block]};
    }
  }

  // To the next row. After the last comes the first again, whose sums are dropped.
  TILE_INLINE void MoveOn(Point<Plan>& at) const {
    TILE_UNROLL
    for (int i = Plan::kRows.size - 1; i >= 0; --i) {
      const i64 axis = Plan::kRows[i];
      if (++at[axis] < box_[axis].end) return;
      at[axis] = box_[axis].begin;
    }
  }

  Box<Plan> box_;
  Word* strip_;
  Panels<Word, Plan::kBlockRows> rows_;
  Panels<Word, kBlockColumns> columns_;
  i64 panels_;  // Of columns.
};

// The box, less the terms that none of its results keeps.
template <typename Plan>
TILE_INLINE Box<Plan> WalkOf(Plan& plan, Box<Plan> box) {
  if constexpr (constexpr int kAxis = Plan::kBoundedAxis; kAxis >= 0) {
    // By whole lines, which must stay aligned.
    box[kAxis] = Clip(box[kAxis], plan.Bounds(CornerOf<Plan>(box)),
                      kAxis == Plan::kReduced.Last() ? kLanes : 1);
  }
  return box;
}

template <typename Plan>
TILE_INLINE void NoteWhatComesNext(Plan& plan, const Step& step, Runs& runs) {
  if (step.last) plan.NoteWrite(BoxOf<Plan>(step.box), runs);
  if (step.next_columns != nullptr) plan.NoteColumns(BoxOf<Plan>(step.next_columns), runs);
  if (step.next_rows != nullptr) plan.NoteRows(BoxOf<Plan>(step.next_rows), runs);
}

template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const Slab<Plan, Plan::kColumns.size, Contraction<Plan>::kBlockColumns> slab(step, box);
  if (step.merges) {
    slab.Merge();
  } else if (const Box<Plan> walk = WalkOf(plan, box); VolumeOf<Plan::kReduced>(walk) > 0) {
    const Contraction<Plan> contraction(step, walk);
    if (!step.columns_are_staged) contraction.StageColumns(plan);
    if (!step.rows_are_staged && !contraction.ReadsRowsInPlace()) contraction.StageRows(plan);
    Runs ahead;
    NoteWhatComesNext(plan, step, ahead);
    contraction.Multiply(plan, step.slab, step.first, ahead);
  } else if (step.first) {
    slab.Clear();
  }
  if (step.last) slab.template Drain<Plan::kWriteRun>(plan);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_CONTRACT_H_
