// The accumulator of a pairwise kernel that has values: their sums, under weights whose keys are
// still coming.
//
// Under a softmax each row has the greatest score so far, its **top**. Its weights are exponentials
// of scores less that, so when the top rises, the row's sums are scaled down to match. The plan has
// what paired_rows.h lists, and:
//
//   Leaf                     from leaves.h
//   kColumns                 the result axes of the values alone
//   kBlockRows, kBlockLines  the register block of weights times values
//   kSums                    1, or 2 that each have weights and values, and half of a row's lines
//   kGivesLogSum             whether Write also takes the log-sum-exp of a softmax's scores
//   kSoftmax                 whether the weights are a softmax of the scores, or else the scores
//   kEmptyRowIsNan           whether a softmax with no weight is NaN, and not 0

#ifndef KERNELS_TILE_CPU_WEIGHTED_SUMS_H_
#define KERNELS_TILE_CPU_WEIGHTED_SUMS_H_

#include "kernels/tile/cpu/leaves.h"
#include "kernels/tile/cpu/loops.h"
#include "kernels/tile/cpu/paired_rows.h"
#include "kernels/tile/functions.h"
#include "kernels/tile/monoids.h"
#include "kernels/tile/siblings.h"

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

// Columns are padded to whole register blocks.
template <typename Plan>
class WeightedSums : public PairedRows<Plan> {
 public:
  using Number = Plan::Number;
  using PairedRows<Plan>::height;

  TILE_INLINE WeightedSums(const Step& step, const Box<Plan>& box)
      : PairedRows<Plan>(box),
        columns(box),
        lines_(Pieces(columns.count(), Plan::kBlockLines) * Plan::kBlockLines * Plan::kSums),
        accumulator_(static_cast<Number*>(step.accumulator)) {}

  [[nodiscard]] TILE_INLINE i64 lines() const { return lines_; }

  [[nodiscard]] TILE_INLINE Number* tops() const { return accumulator_; }
  [[nodiscard]] TILE_INLINE Number* weights() const {
    return accumulator_ + Padded();
  }  // Their sums.
  [[nodiscard]] TILE_INLINE Number* sums(i64 row) const {
    return accumulator_ + (2 * Padded()) + (row * lines_ * kLanes);
  }
  // What follows the sums is the main loop's.
  [[nodiscard]] TILE_INLINE Number* queries() const { return sums(height()); }

  TILE_INLINE void Clear() const {
    for (i64 row = 0; row < height(); row += kLanes)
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
      Line<Number> earlier = ReadLine(place);
      if constexpr (Plan::kSoftmax) earlier = Times(earlier, Splat<Number>(scales[n / kLines]));
      WriteLine(place, Plus(earlier, totals[n / kLines][n % kLines]));
    }
  }

  // Adds the partial sums of a split, always in the same order.
  TILE_INLINE void Merge(const Step& step) const {
    for (i64 partial = 1; partial <= step.partials; ++partial) {
      const i64 apart = partial * step.partial_bytes / static_cast<i64>(sizeof(Number));
      for (i64 row = 0; row < height(); ++row) {
        const Number top = Higher(tops()[row], tops()[row + apart]);
        const Number mine = Plan::kSoftmax ? Weight(tops()[row] - ShiftOf(top)) : 1;
        const Number theirs = Plan::kSoftmax ? Weight(tops()[row + apart] - ShiftOf(top)) : 1;
        tops()[row] = top;
        weights()[row] = (weights()[row] * mine) + (weights()[row + apart] * theirs);
        for (Number* at = sums(row); at < sums(row + 1); at += kLanes)
          WriteLine(at, (ReadLine(at) * mine) + (ReadLine(at + apart) * theirs));
      }
    }
  }

  // Passes the means through the epilogue, and stores the results.
  TILE_INLINE void Drain(Plan& plan) const {
    this->ForEachRow([&](i64 row) TILE_LAMBDA {
      const bool is_empty = weights()[row] == 0 && !Plan::kEmptyRowIsNan;
      const Number share = !Plan::kSoftmax || is_empty ? 1 : 1 / weights()[row];
      const Number top = tops()[row];
      const Number log_sum =
          Plan::kGivesLogSum && top < kInfinity ? top + Log(weights()[row]) : top;
      const Point<Plan> start = this->RowAt(row);
      for (i64 line = 0; line < columns.count(); ++line) {
        const Point<Plan> at = columns.At(start, line);
        const Line<Number> total = ReadLine(sums(row) + (line * kLanes)) * share;
        if constexpr (Plan::kSums == 2) {
          plan.Write(at, columns.LanesAt(at),
                     Together(total, ReadLine(sums(row) + ((line + (lines_ / 2)) * kLanes))));
        } else if constexpr (Plan::kGivesLogSum) {
          plan.Write(at, columns.LanesAt(at), Together(total, Splat<Number>(log_sum)));
        } else {
          plan.Write(at, columns.LanesAt(at), total);
        }
      }
    });
  }

  Numbering<Plan, Plan::kColumns, kLanes> columns;

 private:
  [[nodiscard]] TILE_INLINE i64 Padded() const { return Pieces(height(), kLanes) * kLanes; }

  i64 lines_;
  Number* accumulator_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_WEIGHTED_SUMS_H_
