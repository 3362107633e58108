// The attention family's main loop for a few rows, as in decoding. Memory sets its pace, so keys
// and values are read once, where they lie, and each is asked for while the other is in use. Lines
// of scores run along the keys.
//
// Its plan has what attention.h lists, with one dot product and a softmax, and:
//
//   FetchKeys, FetchValues    prefetch the line that Keys or Values would read

#ifndef KERNELS_FAMILIES_CPU_ATTENTION_DECODE_H_
#define KERNELS_FAMILIES_CPU_ATTENTION_DECODE_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/weighted_sums.h"

namespace tilepool::tile {

// The line whose lane i is the sum of all lanes of `lines[i]`.
template <int kCount = kLanes, typename T>
TILE_INLINE Line<T> FoldEach(const Line<T>* lines) {
  if constexpr (kCount == 1) {
    return lines[0];
  } else {
    return []<int... kLane>(Line<T> a, Line<T> b, Sequence<int, kLane...>) TILE_LAMBDA {
      return __builtin_shufflevector(a, b, (2 * kLane)...) +
             __builtin_shufflevector(a, b, ((2 * kLane) + 1)...);
    }(FoldEach<kCount / 2>(lines), FoldEach<kCount / 2>(lines + (kCount / 2)), LaneNumbers());
  }
}

template <typename Plan>
class FewRows {
 public:
  using Number = Plan::Number;

  TILE_INLINE FewRows(Plan& plan, const Box<Plan>& box, const WeightedSums<Plan>& sums,
                      Number* scratch)
      : plan_(plan), sums_(sums), depth_(box), scores_(scratch) {}

  TILE_INLINE void StageQueries() const {
    for (i64 row = 0; row < sums_.height(); ++row) {
      for (i64 line = 0; line < depth_.count(); ++line) {
        const Point<Plan> at = depth_.At(sums_.RowAt(row), line);
        const auto lanes = depth_.LanesAt(at);
        WriteLine(QueriesOf(row, line),
                  Select(lanes, plan_.Queries(Dot(), at, lanes), Line<Number>{}));
      }
    }
  }

  // Adds `count` keys, from the one at `first` on. More may follow, up to `end`.
  TILE_INLINE void AddRun(const Point<Plan>& first, i64 count, i64 end) const {
    for (i64 row = 0; row < sums_.height(); row += kGroup) {
      Number scales[kGroup];
      for (i64 key = 0; key < count; key += kLanes)
        Multiply(row, first, key, Least(count - key, kLanes));
#pragma nounroll
      for (int r = 0; r < kGroup; ++r) scales[r] = Weigh(row + r, first, count, ScoresOf(r));
      for (i64 line = 0; line < sums_.lines(); line += Plan::kBlockLines)
        Add(row, line, first, count, end, scales);
    }
  }

 private:
  using Dot = Plan::FirstDot;

  static constexpr int kKeyAxis = Plan::kKeys.Last();
  static constexpr int kGroup = Plan::kGroup;

  TILE_INLINE static Point<Plan> KeyAt(Point<Plan> first, i64 key) {
    first[kKeyAxis] += key;
    return first;
  }
  [[nodiscard]] TILE_INLINE Number* QueriesOf(i64 row, i64 line) const {
    return sums_.queries() + (((row * depth_.count()) + line) * kLanes);
  }
  [[nodiscard]] TILE_INLINE Number* ScoresOf(int r) const { return scores_ + (r * Plan::kRun); }

  // For one line of keys.
  TILE_INLINE void Multiply(i64 row, const Point<Plan>& first, i64 key, i64 count) const {
    Line<Number> parts[kGroup][kLanes];
#pragma nounroll
    for (int lane = 0; lane < kLanes; ++lane) {
      const Point<Plan> start = KeyAt(first, key + Least(lane, count - 1));
      Line<Number> totals[kGroup] = {};
      for (i64 line = 0; line < depth_.count(); ++line) {
        const Point<Plan> at = depth_.At(start, line);
        const auto lanes = depth_.LanesAt(at);
        const Line<Number> keys = Select(lanes, plan_.Keys(Dot(), at, lanes), Line<Number>{});
        TILE_UNROLL
        for (int r = 0; r < kGroup; ++r)
          totals[r] = Plus(totals[r], Times(ReadLine(QueriesOf(row + r, line)), keys));
      }
      for (i64 line = 0; line < sums_.columns.count(); ++line)
        plan_.FetchValues(sums_.columns.At(start, line));
      TILE_UNROLL
      for (int r = 0; r < kGroup; ++r) parts[r][lane] = totals[r];
    }
#pragma nounroll
    for (int r = 0; r < kGroup; ++r) WriteLine(ScoresOf(r) + key, FoldEach(parts[r]));
  }

  // Turns a row's dot products into weights, and returns what its earlier sums must be scaled by.
  TILE_INLINE Number Weigh(i64 row, const Point<Plan>& first, i64 count, Number* scores) const {
    const Point<Plan> start = sums_.rows.At(first, row);
    const Number before = sums_.tops()[row];
    Line<Number> tops = Splat<Number>(before);
    for (i64 key = 0; key < count; key += kLanes) {
      const auto [values, kept] =
          plan_.Score(KeyAt(start, key), FirstLanes(count - key), ReadLine(scores + key));
      const Line<Number> masked = Select(kept, values, Splat<Number>(-kInfinity));
      WriteLine(scores + key, masked);
      tops = Higher(tops, masked);
    }
    const Number top = Fold<Max<Number>>(tops)[0];
    Line<Number> totals = {};
    for (i64 key = 0; key < count; key += kLanes) {
      const Line<Number> weights = Weight(ReadLine(scores + key) - ShiftOf(top));
      WriteLine(scores + key, weights);
      totals += weights;
    }
    const Number scale = Weight(before - ShiftOf(top));
    sums_.tops()[row] = top;
    sums_.weights()[row] = (sums_.weights()[row] * scale) + Fold<Sum<Number>>(totals)[0];
    return scale;
  }

  TILE_INLINE void Add(i64 row, i64 line, const Point<Plan>& first, i64 count, i64 end,
                       const Number* scales) const {
    const i64 last = end - 1 - first[kKeyAxis];
    sums_.Add(
        row, line, scales, count, [&](int r, i64 key) TILE_LAMBDA { return ScoresOf(r)[key]; },
        [&](i64 key, int l) TILE_LAMBDA {
          plan_.FetchKeys(depth_.At(KeyAt(first, Least(key + count, last)), line + l));
          const Point<Plan> at = sums_.columns.At(KeyAt(first, key), line + l);
          return plan_.Values(Fixed<0>(), at, sums_.columns.LanesAt(at));
        });
  }

  Plan& plan_;
  const WeightedSums<Plan>& sums_;
  Numbering<Plan, Dot::kDepth, kLanes> depth_;
  Number* scores_;  // [row][key], for one group of rows.
};

template <typename Plan>
TILE_INLINE void Attend(Plan& plan, const Step& step) {
  TakePairs<FewRows<Plan>, WeightedSums<Plan>>(plan, step);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_ATTENTION_DECODE_H_
