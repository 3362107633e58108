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
//   kRowsInPlace              whether the rows are a load that the leaf can take as it lies. If so:
//     kSegments, kSegment     the depth's outer axes, and the inner ones, on which it is contiguous
//     RowAddress              where it has a point
//     kPadded, IsPadding      the one of those inner axes, if any, along which padding may begin
//   kPitch                    in words, of rows that are staged by depth
//   Rows, Columns             a line of each operand
//   kTransposed                   empty, or the order of writing, if that is along the rows
//   kWritesBlocks             whether each register block is written as soon as it is summed
//   kRowsRun, kColumnsRun, kWriteRun  the axes that the lines of those two and of Write run through
//   NoteRows, NoteColumns, NoteWrite  add what the three touch in a box to some Runs
//   kBoundedAxis              -1, or an axis on which no term outside Bounds(at) is kept
//   kTrimmed, Keeps           reduced axes, and for each a test that a term must pass to be kept

#ifndef KERNELS_FAMILIES_CPU_CONTRACT_H_
#define KERNELS_FAMILIES_CPU_CONTRACT_H_

#include "kernels/tile/cpu/accumulator.h"
#include "kernels/tile/cpu/amx_mma.h"
#include "kernels/tile/cpu/entry.h"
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

  // Only segments of whole words or AMX tiles do without a stage, which would pad them.
  [[nodiscard]] TILE_INLINE bool ReadsRowsInPlace() const {
    if constexpr (Plan::kRowsInPlace) {
      return VolumeOf<Plan::kSegment>(box_) % (Leaf::kPerWord * Leaf::kWordsAtOnce) == 0 &&
             (!kUsesAmx || VolumeOf<Plan::kRows>(box_) % Plan::kBlockRows == 0);
    }
    return false;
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
    if constexpr (kUsesAmx) PadRowsForAmx();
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
    if constexpr (kUsesAmx) PadDepth(columns_, panels_);
  }

  TILE_INLINE void Multiply(Plan& plan, const Step& step, const Runs& ahead) const {
    const i64 height = VolumeOf<Plan::kRows>(box_);
    const i64 width = VolumeOf<Plan::kColumns>(box_);
    const i64 blocks = Pieces(height, Plan::kBlockRows);
    Prefetcher prefetcher =
        ahead.Spread(blocks * panels_ * (columns_.words / Block::kWordsPerTurn));
    const bool writes = Plan::kWritesBlocks && step.last;
    // Sums that are written at once all pass through one block, which stays in the nearest cache.
    const bool keeps = !writes || !step.first;
    const i64 pitch = (keeps ? panels_ : 1) * kBlockColumns;
    Point<Plan> at = CornerOf<Plan>(box_);
    typename InPlace::Starts starts[Plan::kRowsInPlace && !kUsesAmx ? Plan::kPitch : 1];
    const Block mma = {};
    for (i64 row = 0; row < height; row += Plan::kBlockRows) {
      const auto rows = RowsOf(plan, row / Plan::kBlockRows, at, starts);
      for (i64 column = 0; column < width; column += kBlockColumns) {
        Word* sums = static_cast<Word*>(step.accumulator) + (keeps ? (row * pitch) + column : 0);
        mma.Multiply(rows, columns_[column / kBlockColumns], columns_.words,
                     Pieces(width - column, kLanes), sums, pitch, step.first, prefetcher);
        if (writes) WriteBlock(plan, step, at, height - row, column, sums, pitch);
      }
      if constexpr (Plan::kWritesBlocks || Plan::kRowsInPlace) {
        for (int i = 0; i < Plan::kBlockRows; ++i) MoveOn(at);
      }
    }
  }

 protected:
  using Leaf = Plan::Leaf;
  using Word = Leaf::Monoid::Number;
  using Block = Mma<Leaf, Plan::kBlockRows, Plan::kBlockLines>;
  using InPlace = RowsInPlace<Word, Plan::kBlockRows>;
  static constexpr bool kUsesAmx = Leaf::kWordsAtOnce > 1;

  // Makes the staged rows whole AMX tiles, in each of which a line is a row.
  TILE_INLINE void PadRowsForAmx() const {
    const i64 blocks = Pieces(VolumeOf<Plan::kRows>(box_), Plan::kBlockRows);
    if constexpr (Plan::kRowsByDepth) {
      for (i64 row = 0; row < blocks * Plan::kBlockRows; ++row)
        WriteLine(rows_.base + (row * Plan::kPitch) + rows_.words, Line<Word>{});
    } else {
      PadDepth(rows_, blocks);
      for (i64 block = 0; block < blocks; ++block)
        TransposeSquares<Plan::kBlockRows>(rows_[block], rows_.words);
    }
  }

  // Writes the register block whose first row is `at`, of which at most `rows` are in the box.
  TILE_INLINE void WriteBlock(Plan& plan, const Step& step, Point<Plan> at, i64 rows, i64 column,
                              const Word* sums, i64 pitch) const {
    constexpr i64 kAxis = Plan::kColumns.Last();
    const bool streams = step.streams;
    Box<Plan> box = RunTogether<Plan::kWriteRun>(box_);
    Span& span = box[kAxis];
    span.begin += column;
    span.end = Least(span.end, span.begin + kBlockColumns);
    for (i64 row = 0; row < Least(rows, Plan::kBlockRows); ++row, sums += pitch, MoveOn(at)) {
      ForEachLine<List{kAxis}, Plan::kPeels>(box, at, [&](auto here, auto lanes) TILE_LAMBDA {
        plan.Write(here, lanes, streams,
                   Plan::Monoid::Result(ReadLine(sums + (here[kAxis] - span.begin))));
      });
    }
  }

  // `at` is the block's first row.
  TILE_INLINE auto RowsOf(Plan& plan, i64 block, const Point<Plan>& at,
                          InPlace::Starts* starts) const {
    const Word* staged = rows_.base + (block * Plan::kBlockRows * Plan::kPitch);
    if constexpr (kUsesAmx && !Plan::kRowsByDepth) {
      return AmxTilesOf<const Word, Plan::kBlockRows>(rows_[block]);
    } else if constexpr (kUsesAmx) {
      if constexpr (Plan::kRowsInPlace) {
        if (ReadsRowsInPlace()) return AmxTilesInPlace(plan, at);
      }
      return AmxTilesOf(staged, Plan::kPitch);
    } else if constexpr (Plan::kRowsInPlace) {
      if (ReadsRowsInPlace()) return FindSegments(plan, at, starts);
      for (i64 row = 0; row < Plan::kBlockRows; ++row)
        starts->rows[row] = reinterpret_cast<const u8*>(staged + (row * Plan::kPitch));
      return InPlace{.starts = starts, .segments = 1, .words = rows_.words};
    } else if constexpr (Plan::kRowsByDepth) {
      return StagedRows<Word, Plan::kPitch, 1>{.first = staged, .words = rows_.words};
    } else {
      return StagedRows<Word, 1, Plan::kBlockRows>{.first = rows_[block], .words = rows_.words};
    }
  }

  // A segment that has any padding is staged, and the others are left where they lie.
  TILE_INLINE InPlace FindSegments(Plan& plan, Point<Plan> at, InPlace::Starts* starts) const {
    const auto operand = [&](auto here, auto lanes)
                             TILE_LAMBDA { return Leaf::Row(plan.Rows(here, lanes)); };
    const i64 words = VolumeOf<Plan::kSegment>(box_) / Leaf::kPerWord;
    for (i64 row = 0; row < Plan::kBlockRows; ++row, MoveOn(at)) {
      i64 segment = 0;
      ForEachPoint<Plan::kSegments>(box_, at, [&](auto first) TILE_LAMBDA {
        bool is_padded = false;
        ForEachLine<Plan::kPadded, false>(box_, first, [&](auto here, auto lanes) TILE_LAMBDA {
          is_padded |= plan.IsPadding(here, lanes);
        });
        void* start = PointerTo(plan.RowAddress(first));
        if (is_padded) {
          start = rows_.base + (row * Plan::kPitch) + (segment * words);
          Evaluate<Plan::kSegment, Plan::kPeels>(operand, box_, first,
                                                 static_cast<Leaf::Element*>(start));
        }
        starts[segment++].rows[row] = static_cast<const u8*>(start);
      });
    }
    return {.starts = starts, .segments = VolumeOf<Plan::kSegments>(box_), .words = words};
  }

  // The planner has seen that rows are a whole number of words apart.
  TILE_INLINE static AmxTiles<const Word> AmxTilesInPlace(Plan& plan, Point<Plan> at) {
    const auto address = [&](i64 rows_on) TILE_LAMBDA {
      at[Plan::kRows.Last()] += rows_on;
      return static_cast<const Word*>(PointerTo(plan.RowAddress(at)));
    };
    const Word* first = address(0);
    return AmxTilesOf(first, (address(Plan::kBlockRows) - first) / Plan::kBlockRows);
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

// The box, less the last points on `kAxes` that fail their tests.
template <typename Plan, List kAxes>
TILE_INLINE Box<Plan> Trimmed(Plan& plan, Box<Plan> box) {
  if constexpr (kAxes.size == 0) {
    return box;
  } else {
    constexpr Fixed<kAxes[0]> kAxis;
    Point<Plan> last = CornerOf<Plan>(box);
    last[kAxis] = box[kAxis].end - 1;
    while (last[kAxis] >= box[kAxis].begin && !plan.Keeps(kAxis, last)) --last[kAxis];
    box[kAxis].end = last[kAxis] + 1;
    return Trimmed<Plan, kAxes.Inner()>(plan, box);
  }
}

// The box, less the terms that none of its results keeps.
template <typename Plan>
TILE_INLINE Box<Plan> WalkOf(Plan& plan, Box<Plan> box) {
  if constexpr (constexpr int kAxis = Plan::kBoundedAxis; kAxis >= 0) {
    // By whole lines, which must stay aligned.
    box[kAxis] = Clip(box[kAxis], plan.Bounds(CornerOf<Plan>(box)),
                      kAxis == Plan::kReduced.Last() ? kLanes : 1);
  }
  return Trimmed<Plan, Plan::kTrimmed>(plan, box);
}

template <typename Plan>
TILE_INLINE void NoteWhatComesNext(Plan& plan, const Step& step, Runs& runs) {
  const Span* written = Plan::kWritesBlocks ? step.next : step.box;
  if (step.last && written != nullptr) plan.NoteWrite(BoxOf<Plan>(written), runs, step.streams);
  if (step.next_reads_columns) plan.NoteColumns(BoxOf<Plan>(step.next), runs);
  if (const auto [begin, end] = step.next_prepared; begin != end)
    runs.Add({.begin = static_cast<u64>(begin), .end = static_cast<u64>(end)});
  if (step.next_reads_rows) plan.NoteRows(BoxOf<Plan>(step.next), runs);
}

// Transposes the sums into the strip, and drains them from there.
template <typename Plan>
TILE_INLINE void DrainAlongRows(Plan& plan, Step step, const Box<Plan>& box) {
  using Word = Plan::Monoid::Number;
  constexpr int kBlockColumns = Contraction<Plan>::kBlockColumns;
  const i64 columns = VolumeOf<Plan::kColumns>(box);
  const i64 pitch = Pieces(columns, kBlockColumns) * kBlockColumns;
  const i64 rows = Pieces(VolumeOf<Plan::kRows>(box), kLanes) * kLanes;
  for (i64 row = 0; row < rows; row += kLanes) {
    TransposeStrip(static_cast<Word*>(step.accumulator) + (row * pitch), pitch, columns,
                   static_cast<Word*>(step.strip) + row, rows);
  }
  step.accumulator = step.strip;
  Accumulator<Plan, Plan::kRows.size, kLanes, Plan::kTransposed>(step, box)
      .template Drain<Plan::kWriteRun>(plan);
}

template <typename Plan, typename Product = Contraction<Plan>>
TILE_INLINE void Contract(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const Accumulator<Plan, Plan::kColumns.size, Contraction<Plan>::kBlockColumns> accumulator(step,
                                                                                             box);
  if (step.merges) {
    accumulator.Merge();
  } else if (const Box<Plan> walk = WalkOf(plan, box); VolumeOf<Plan::kReduced>(walk) > 0) {
    const Product contraction(step, walk);
    if (!step.columns_are_staged) contraction.StageColumns(plan);
    if (!step.rows_are_staged && !contraction.ReadsRowsInPlace()) contraction.StageRows(plan);
    Runs ahead;
    NoteWhatComesNext(plan, step, ahead);
    contraction.Multiply(plan, step, ahead);
    if (Plan::kWritesBlocks) return;
  } else if (step.first) {
    accumulator.Clear();
  }
  if (!step.last) return;
  if constexpr (Plan::kTransposed.size == 0) {
    accumulator.template Drain<Plan::kWriteRun>(plan);
  } else {
    DrainAlongRows(plan, step, box);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_CONTRACT_H_
