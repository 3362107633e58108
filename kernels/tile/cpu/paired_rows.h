// The rows of a pairwise kernel's step, and what every such step does. The plan has:
//
//   Number         f32 or f64
//   kRows, kKeys   the result axes that keys and values lack, and the axes that are reduced
//   kRowUnit       how many rows share a line of scores: kLanes or 1
//   kGroup, kRun   how many rows are taken at a time, and how many keys
//   kBoundedAxis   -1, or an axis on which no key outside Bounds(at) is kept

#ifndef KERNELS_TILE_CPU_PAIRED_ROWS_H_
#define KERNELS_TILE_CPU_PAIRED_ROWS_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/numbering.h"

namespace tilepool::tile {

// Adds `row(r, i)` times `line(i, l)` to `totals[r][l]`, for each word i below `depth`.
template <typename Leaf, typename T, int kRows, int kLines>
TILE_INLINE void AddProducts(Line<T> (&totals)[kRows][kLines], i64 depth, auto row, auto line) {
#pragma unroll 2
  for (i64 i = 0; i < depth; ++i) {
    Line<T> lines[kLines];
    TILE_UNROLL
    for (int l = 0; l < kLines; ++l) lines[l] = line(i, l);
    TILE_UNROLL
    for (int n = 0; n < kRows * kLines; ++n) {
      Line<T>& total = totals[n / kLines][n % kLines];
      total = Leaf::Multiply(total, Splat<T>(row(n / kLines, i)), lines[n % kLines]);
    }
  }
}

// They are padded to whole groups. A class that keeps something for each in the accumulator derives
// from this, and has Clear, Merge, Drain and `queries`, which is where the rest of that starts.
template <typename Plan>
class PairedRows {
 public:
  TILE_INLINE explicit PairedRows(const Box<Plan>& box)
      : rows(box),
        corner_(CornerOf<Plan>(box)),
        height_(Pieces(rows.count() * Plan::kRowUnit, Plan::kGroup) * Plan::kGroup) {}

  [[nodiscard]] TILE_INLINE i64 height() const { return height_; }

  // The point of a row. One that is only padding repeats a real one.
  [[nodiscard]] TILE_INLINE Point<Plan> RowAt(i64 row) const {
    Point<Plan> at = rows.At(corner_, row / Plan::kRowUnit);
    if constexpr (Plan::kRowUnit > 1)
      at[Plan::kRows.Last()] += Least(row % Plan::kRowUnit, rows.SizeAt(at) - 1);
    return at;
  }

  // The part of `keys` in which the rows [first, first + count) may keep any.
  [[nodiscard]] TILE_INLINE Span Clip(Plan& plan, i64 first, i64 count, Span keys) const {
    if constexpr (Plan::kBoundedAxis >= 0) {
      Span kept = {.begin = keys.end, .end = keys.begin};
      for (i64 row = first; row < first + count; ++row) {
        const Span bounds = plan.Bounds(RowAt(row));
        if (bounds.begin >= bounds.end) continue;
        kept = {.begin = Least(kept.begin, bounds.begin), .end = Greatest(kept.end, bounds.end)};
      }
      keys = {.begin = Greatest(kept.begin, keys.begin), .end = Least(kept.end, keys.end)};
    }
    return keys;
  }

  // Calls `visit(row)` for those that are not padding.
  TILE_INLINE void ForEachRow(auto visit) const {
    for (i64 piece = 0; piece < rows.count(); ++piece) {
      const i64 first = piece * Plan::kRowUnit;
      for (i64 row = first, end = first + rows.SizeAt(RowAt(first)); row < end; ++row) visit(row);
    }
  }

  Numbering<Plan, Plan::kRows, Plan::kRowUnit> rows;

 private:
  Point<Plan> corner_;
  i64 height_;
};

// One step. `Loop` stages the queries once for each accumulator, and adds runs of keys to `Sums`.
template <typename Loop, typename Sums, typename Plan>
TILE_INLINE void TakePairs(Plan& plan, const Step& step) {
  constexpr int kAxis = Plan::kKeys.Last();
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const Sums sums(step, box);
  if (step.merges) {
    sums.Merge(step);
  } else {
    const Loop loop(plan, box, sums, static_cast<Plan::Number*>(step.scratch));
    if (step.first) {
      sums.Clear();
      loop.StageQueries();
    }
    const Span keys = sums.Clip(plan, 0, sums.height(), box[kAxis]);
    ForEachPoint<Plan::kKeys.Outer()>(box, CornerOf<Plan>(box), [&](auto at) TILE_LAMBDA {
      for (at[kAxis] = keys.begin; at[kAxis] < keys.end;) {
        const i64 count = Least(keys.end - at[kAxis], Plan::kRun);
        loop.AddRun(at, count, keys.end);
        at[kAxis] += count;
      }
    });
  }
  if (step.last) sums.Drain(plan);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_PAIRED_ROWS_H_
