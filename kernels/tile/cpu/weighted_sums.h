// The accumulator of an attention kernel: sums of values under a softmax whose keys are still
// coming.
//
// Each row has the greatest score so far, its **top**. Its weights are exponentials of scores less
// that, so when the top rises, the row's sums are scaled down to match. The plan has:
//
//   Number                   f32 or f64
//   Leaf                     from leaves.h
//   kRows, kColumns          the result axes that keys and values lack, and those of values alone
//   kRowUnit                 how many rows share a line of scores: kLanes or 1
//   kGroup                   how many rows are taken at a time
//   kBlockRows, kBlockLines  the register block of weights times values
//   kBoundedAxis             -1, or an axis on which no key outside Bounds(at) is kept
//   kEmptyRowIsNan           whether a row with no weight is NaN, and not 0

#ifndef KERNELS_TILE_CPU_WEIGHTED_SUMS_H_
#define KERNELS_TILE_CPU_WEIGHTED_SUMS_H_

#include "kernels/tile/cpu/leaves.h"
#include "kernels/tile/cpu/loops.h"
#include "kernels/tile/cpu/numbering.h"
#include "kernels/tile/functions.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// A NaN need not reach the top: it reaches the weights.
template <typename V>
TILE_INLINE V Higher(V top, V score) {
  return score > top ? score : top;
}

// What is taken off the scores. A row that has only -inf gets weights of 0.
template <typename V>
TILE_INLINE V ShiftOf(V top) {
  return top == -kInfinity ? V(0) : top;
}

// The exponential of what is not above 0. In f32 it is a minimax fit, to 1e-7, and what is too
// small to count is 0, since subnormal products are slow.
template <typename V>
TILE_INLINE V Weight(V x) {
  if constexpr (Single<V>) {
    const V power = (x < -80 ? V(0) : x) * kLog2OfE;
    const V whole = Round(power);
    const V fraction = Polynomial(power - whole, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F,
                                  0.00967151265F, 0.00132647271F);
    return x < -80 ? V(0) : Scale<116>(fraction, whole);
  } else {
    return Exp(x);
  }
}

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

// Rows are padded to whole groups, and columns to whole register blocks.
template <typename Plan>
class WeightedSums {
 public:
  using Number = Plan::Number;

  TILE_INLINE WeightedSums(void* accumulator, const Box<Plan>& box)
      : rows(box),
        columns(box),
        corner_(CornerOf<Plan>(box)),
        height_(Pieces(rows.count() * Plan::kRowUnit, Plan::kGroup) * Plan::kGroup),
        lines_(Pieces(columns.count(), Plan::kBlockLines) * Plan::kBlockLines),
        accumulator_(static_cast<Number*>(accumulator)) {}

  [[nodiscard]] TILE_INLINE i64 height() const { return height_; }
  [[nodiscard]] TILE_INLINE i64 lines() const { return lines_; }

  [[nodiscard]] TILE_INLINE Number* tops() const { return accumulator_; }
  [[nodiscard]] TILE_INLINE Number* weights() const {
    return accumulator_ + Padded();
  }  // Their sums.
  [[nodiscard]] TILE_INLINE Number* sums(i64 row) const {
    return accumulator_ + (2 * Padded()) + (row * lines_ * kLanes);
  }
  // What follows the sums is the main loop's.
  [[nodiscard]] TILE_INLINE Number* queries() const { return sums(height_); }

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

  TILE_INLINE void Clear() const {
    for (i64 row = 0; row < height_; row += kLanes)
      WriteLine(tops() + row, Splat<Number>(-kInfinity));
    __builtin_memset(weights(), 0, (queries() - weights()) * sizeof(Number));
  }

  // For the register block at `row` and `line`: scales the sums of each row r by `scales[r]`, and
  // adds `weight(r, key)` times `value(key, l)` for `keys` words of keys.
  TILE_INLINE void Add(i64 row, i64 line, const Number* scales, i64 keys, auto weight,
                       auto value) const {
    constexpr int kLines = Plan::kBlockLines;
    // They start from 0, so that the error follows the keys of one call and not of all.
    Line<Number> totals[Plan::kBlockRows][kLines] = {};
    AddProducts<typename Plan::Leaf>(totals, keys, weight, value);
    TILE_UNROLL
    for (int n = 0; n < Plan::kBlockRows * kLines; ++n) {
      Number* place = sums(row + (n / kLines)) + ((line + (n % kLines)) * kLanes);
      const Line<Number> earlier = Times(ReadLine(place), Splat<Number>(scales[n / kLines]));
      WriteLine(place, Plus(earlier, totals[n / kLines][n % kLines]));
    }
  }

  // Adds the partial sums of a split, always in the same order.
  TILE_INLINE void Merge(const Step& step) const {
    for (i64 partial = 1; partial <= step.partials; ++partial) {
      const i64 apart = partial * step.partial_bytes / static_cast<i64>(sizeof(Number));
      for (i64 row = 0; row < height_; ++row) {
        const Number top = Higher(tops()[row], tops()[row + apart]);
        const Number mine = Weight(tops()[row] - ShiftOf(top));
        const Number theirs = Weight(tops()[row + apart] - ShiftOf(top));
        tops()[row] = top;
        weights()[row] = (weights()[row] * mine) + (weights()[row + apart] * theirs);
        for (Number* at = sums(row); at < sums(row + 1); at += kLanes)
          WriteLine(at, (ReadLine(at) * mine) + (ReadLine(at + apart) * theirs));
      }
    }
  }

  // Passes the means through the epilogue, and stores the results.
  TILE_INLINE void Drain(Plan& plan) const {
    for (i64 piece = 0; piece < rows.count(); ++piece) {
      const i64 first = piece * Plan::kRowUnit;
      for (i64 row = first, end = first + rows.SizeAt(RowAt(first)); row < end; ++row) {
        const Number share = weights()[row] == 0 && !Plan::kEmptyRowIsNan ? 1 : 1 / weights()[row];
        const Point<Plan> start = RowAt(row);
        for (i64 line = 0; line < columns.count(); ++line) {
          const Point<Plan> at = columns.At(start, line);
          plan.Write(at, columns.LanesAt(at), ReadLine(sums(row) + (line * kLanes)) * share);
        }
      }
    }
  }

  Numbering<Plan, Plan::kRows, Plan::kRowUnit> rows;
  Numbering<Plan, Plan::kColumns, kLanes> columns;

 private:
  [[nodiscard]] TILE_INLINE i64 Padded() const { return Pieces(height_, kLanes) * kLanes; }

  Point<Plan> corner_;
  i64 height_;
  i64 lines_;
  Number* accumulator_;
};

// One step of either main loop. `Loop` stages the queries once for each accumulator, and adds runs
// of keys.
template <typename Loop, typename Plan>
TILE_INLINE void AttendWith(Plan& plan, const Step& step) {
  constexpr int kAxis = Plan::kKeys.Last();
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const WeightedSums<Plan> sums(step.accumulator, box);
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

#endif  // KERNELS_TILE_CPU_WEIGHTED_SUMS_H_
