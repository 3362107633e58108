// The reduce family: one monoid over an expression, then an epilogue. Terms are evaluated where
// their operands lie, for a register block of results at a time, so that loads which several
// results share happen once. That also makes it the main loop of a skinny contraction.
//
// Its plan also has:
//
//   Monoid        from monoids.h, long_sum.h or siblings.h
//   kReduced      the reduced axes, outermost first
//   kLineAxis     the last of the results or of the reduced axes: terms are lines along it
//   kBlock        by axis, the register block: in lines on the line axis, and otherwise in points
//   kSpreadAxis   -1, or an axis on which a block's points are spread evenly over the box. Each
//                 then goes through its own part of a tensor in order, and memory serves them all
//                 at once
//   Term          a line of terms, and the lanes in which they are kept
//   kBoundedAxis  -1, or an axis on which no term outside Bounds(at) is kept
//   kUnrolled     reduced axes that every step covers, and whose loops are unrolled
//   kRepeats      0, or for a product that decodes its weights, the register blocks in a run
//   Dot           optional: in such a run, the ByteDot that has the next kByteDotTerms terms
//   kScalesHalves whether each half of that has a codes_scale of its own
//   Fetch         asks for what the large loads have some way past a point
//   kFetched      the axes that those read
//   kLinesPerFetch  how many of their lines share a line of the cache

#ifndef KERNELS_FAMILIES_CPU_REDUCE_H_
#define KERNELS_FAMILIES_CPU_REDUCE_H_

#include "kernels/tile/cpu/accumulator.h"
#include "kernels/tile/cpu/byte_dots.h"
#include "kernels/tile/cpu/entry.h"

namespace tilepool::tile {

// The totals of a register block whose first result is at `corner`, `kLines` lines long.
template <typename Plan, int kLines>
class RegisterBlock {
 public:
  TILE_INLINE RegisterBlock(const Box<Plan>& box, const Point<Plan>& corner)
      : box_(box), corner_(corner) {
    TILE_UNROLL
    for (int i = 0; i < kPoints * kLines; ++i) totals_[i / kLines][i % kLines] = Monoid::Identity();
  }

  // The box, less the terms that no result of this block keeps.
  [[nodiscard]] TILE_INLINE Box<Plan> Walk(Plan& plan) const {
    Box<Plan> walk = box_;
    if constexpr (Plan::kBoundedAxis >= 0) {
      Span& span = walk[Plan::kBoundedAxis];
      Span kept = {.begin = span.end, .end = span.begin};
      TILE_UNROLL
      for (int point = 0; point < kPoints; ++point) {
        const Span bounds = plan.Bounds(Move(corner_, point, 0));
        kept = {.begin = Least(kept.begin, bounds.begin), .end = Greatest(kept.end, bounds.end)};
      }
      // By whole lines, which must stay aligned.
      span = Clip(span, kept, Plan::kBoundedAxis == Plan::kLineAxis ? kLanes : 1);
    }
    return walk;
  }

  // Adds the terms at `at`, for the block's first `kCount` lines.
  template <int kCount>
  TILE_INLINE void Add(Plan& plan, const Point<Plan>& at, auto lanes) {
    FetchAhead<kCount>(plan, at);
    AddTerms<kCount>(plan, at, lanes);
    CountTurn();
  }

  // The same, for a run of `kCount` lines of weights.
  template <int kCount>
  TILE_INLINE void Decode(Plan& plan, Point<Plan> at, auto lanes) {
    FetchAhead<1>(plan, at);
    if constexpr (kSame<decltype(lanes), AllLanes> && requires { plan.Dot(at); }) {
      AddDots<kCount * kLanes / kByteDotTerms>(plan, at);
    } else {
      TILE_UNROLL
      for (int line = 0; line < kCount; line += kLines, at[Plan::kLineAxis] += kLines * kLanes) {
        AddTerms<Least(kCount, kLines)>(plan, at, lanes);
      }
    }
    CountTurn();  // Only now, since its branch would keep the lines from sharing their scales.
  }

  // Where each lane is a result.
  TILE_INLINE void AddLinesTo(const Accumulator<Plan>& accumulator, auto lanes) const {
    TILE_UNROLL
    for (int i = 0; i < kPoints * kLines; ++i) {
      if (IsInBox(i / kLines))
        accumulator.Add(Move(corner_, i / kLines, i % kLines),
                        Collapse(totals_[i / kLines][i % kLines]), lanes);
    }
  }

  // Where all lanes and lines are parts of one result.
  TILE_INLINE void FoldInto(const Accumulator<Plan>& accumulator) const {
    TILE_UNROLL
    for (int point = 0; point < kPoints; ++point) {
      auto total = totals_[point][0];
      TILE_UNROLL
      for (int line = 1; line < kLines; ++line)
        total = Monoid::Combine(total, totals_[point][line]);
      if (IsInBox(point)) {
        accumulator.Add(Move(corner_, point, 0),
                        Fold<typename Accumulator<Plan>::Monoid>(Collapse(total)), FirstLane());
      }
    }
  }

 private:
  using Monoid = Plan::Monoid;

  TILE_INLINE void CountTurn() {
    if (!runs_.EndsRun()) return;
    TILE_UNROLL
    for (int i = 0; i < kPoints * kLines; ++i) Bank(totals_[i / kLines][i % kLines]);
  }

  template <int kCount>
  TILE_INLINE void AddTerms(Plan& plan, const Point<Plan>& at, auto lanes) {
    constexpr i64 kPositionAxis = Plan::kReduced.Last();
    TILE_UNROLL
    for (int i = 0; i < kPoints * kCount; ++i) {
      const Point<Plan> here = Move(at, i / kCount, i % kCount);
      const auto [values, kept] = plan.Term(here, lanes);
      const auto position = Ramp<typename Monoid::Position>(
          here[kPositionAxis], kPositionAxis == Plan::kLineAxis ? 1 : 0);
      auto& total = totals_[i / kCount][i % kCount];
      total = Monoid::Add(total, values, position, kept);
    }
  }

  template <int kDots>
  TILE_INLINE void AddDots(Plan& plan, const Point<Plan>& at) {
    using Dot = decltype(plan.Dot(at));
    constexpr int kAtOnce = Least(Least(kDots, 4), kLanes / Dot::kBits);
    TILE_UNROLL
    for (int turn = 0; turn < kDots / kAtOnce; ++turn) {
      TILE_UNROLL
      for (int point = 0; point < kPoints; ++point) {
        const auto dot = [&](int which, int half) TILE_LAMBDA {
          const int halves = (2 * ((turn * kAtOnce) + which)) + half;
          return plan.Dot(Move(at, point, halves * kByteDotTerms / 2 / kLanes));
        };
        auto& total = totals_[point][turn % kLines];
        const Line<f32> terms = DotsInLine<Dot, kAtOnce>::template Sum<Plan::kScalesHalves>(dot);
        total = Monoid::Add(total, terms, {}, AllLanes());
      }
    }
  }

  // How far the block's result number `point` is from its first, on `axis`.
  TILE_INLINE static constexpr i64 Offset(int point, int axis) {
    TILE_UNROLL
    for (int inner = Plan::kBlock.size - 1; inner > axis; --inner) point /= Edge(inner);
    return point % Edge(axis);
  }
  static constexpr int Edge(int axis) {
    return axis == Plan::kLineAxis ? 1 : static_cast<int>(Plan::kBlock[axis]);
  }
  static constexpr int kPoints = Plan::kBlock.Product() / Plan::kBlock[Plan::kLineAxis];

  [[nodiscard]] TILE_INLINE i64 Gap(int axis) const {
    return axis == Plan::kSpreadAxis ? Pieces(box_[axis].size(), Plan::kBlock[axis]) : 1;
  }

  // A point that overhangs the box repeats the last one inside it, and is dropped at the end.
  [[nodiscard]] TILE_INLINE i64 Moved(const Point<Plan>& at, int axis, i64 points) const {
    return points == 0 ? at[axis]
                       : at[axis] + Least(points * Gap(axis), box_[axis].end - 1 - at[axis]);
  }

  [[nodiscard]] TILE_INLINE Point<Plan> Move(Point<Plan> at, int point, int line) const {
    TILE_UNROLL
    for (int axis = 0; axis < Plan::kResults.size; ++axis) {
      if (Offset(point, axis) > 0) at[axis] = Moved(at, axis, Offset(point, axis));
    }
    at[Plan::kLineAxis] += line * kLanes;
    return at;
  }

  // For `kCount` lines, once for each of the block's points that the large loads tell apart.
  template <int kCount>
  TILE_INLINE void FetchAhead(Plan& plan, const Point<Plan>& at) const {
    TILE_UNROLL
    for (int i = 0; i < Plan::kUnrolled.size; ++i) {
      if (at[Plan::kUnrolled[i]] > 0) return;
    }
    TILE_UNROLL
    for (int i = 0; i < kPoints * kCount; ++i) {
      bool is_new = i % kCount % Plan::kLinesPerFetch == 0;
      TILE_UNROLL
      for (int axis = 0; axis < Plan::kResults.size; ++axis)
        is_new &= Plan::kFetched.Has(axis) || Offset(i / kCount, axis) == 0;
      if (is_new) plan.Fetch(Move(at, i / kCount, i % kCount));
    }
  }

  [[nodiscard]] TILE_INLINE bool IsInBox(int point) const {
    bool inside = true;
    TILE_UNROLL
    for (int axis = 0; axis < Plan::kResults.size; ++axis) {
      if (Offset(point, axis) > 0)
        inside &= Offset(point, axis) * Gap(axis) < box_[axis].end - corner_[axis];
    }
    return inside;
  }

  Box<Plan> box_;
  Point<Plan> corner_;
  Monoid::Total totals_[kPoints][kLines];
  RunCounter<Monoid, Greatest(Plan::kRepeats, 1)> runs_;
};

// As ForEachPoint, on reduced axes.
template <typename Plan, List kAxes>
TILE_INLINE void ForEachTap(const Box<Plan>& box, Point<Plan> at, auto visit) {
  if constexpr (kAxes.size == 0) {
    visit(at);
  } else if constexpr (Plan::kUnrolled.Has(kAxes[0])) {
    TILE_UNROLL
    for (int tap = 0; tap < Plan::kWhole[kAxes[0]]; ++tap) {
      at[kAxes[0]] = tap;
      ForEachTap<Plan, kAxes.Inner()>(box, at, visit);
    }
  } else {
    ForEachPoint<List{kAxes[0]}>(
        box, at, [&](auto here) TILE_LAMBDA { ForEachTap<Plan, kAxes.Inner()>(box, here, visit); });
  }
}

// With lines along a reduced axis, as for the sum of each row.
template <typename Plan>
TILE_INLINE void ReduceAlongLines(Plan& plan, const Box<Plan>& box,
                                  const Accumulator<Plan>& accumulator) {
  constexpr int kLines = Plan::kBlock[Plan::kLineAxis];
  constexpr List kStrides = Plan::kBlock.With(Plan::kSpreadAxis, 1);
  Box<Plan> corners = box;
  if constexpr (constexpr int kAxis = Plan::kSpreadAxis; kAxis >= 0)
    corners[kAxis].end = box[kAxis].begin + Pieces(box[kAxis].size(), Plan::kBlock[kAxis]);
  ForEachPoint<Plan::kResults, kStrides>(corners, Point<Plan>(), [&](auto corner) TILE_LAMBDA {
    RegisterBlock<Plan, kLines> block(box, corner);
    const Box<Plan> walk = block.Walk(plan);
    ForEachTap<Plan, Plan::kReduced.Outer()>(walk, corner, [&](auto row) TILE_LAMBDA {
      if constexpr (Plan::kRepeats > 0) {
        ForEachAlignedRun<Plan::kLineAxis, kLines * Plan::kRepeats>(
            walk, row, [&](auto at, auto lanes, auto lines) TILE_LAMBDA {
              block.template Decode<lines.kValue>(plan, at, lanes);
            });
      } else {
        ForEachRun<Plan::kLineAxis, Plan::kPeels ? kLines : 0>(
            walk, row, [&](auto at, auto lanes, auto lines) TILE_LAMBDA {
              block.template Add<lines.kValue>(plan, at, lanes);
            });
      }
    });
    block.FoldInto(accumulator);
  });
}

// With lines along a result axis, as for the sum of each column.
template <typename Plan>
TILE_INLINE void ReduceAcrossLines(Plan& plan, const Box<Plan>& box,
                                   const Accumulator<Plan>& accumulator) {
  constexpr int kLines = Plan::kPeels ? Plan::kBlock[Plan::kLineAxis] : 0;
  ForEachPoint<Plan::kResults.Outer(), Plan::kBlock>(box, Point<Plan>(), [&](auto row) TILE_LAMBDA {
    ForEachRun<Plan::kLineAxis, kLines>(
        box, row, [&](auto corner, auto lanes, auto lines) TILE_LAMBDA {
          RegisterBlock<Plan, lines.kValue> block(box, corner);
          ForEachTap<Plan, Plan::kReduced>(block.Walk(plan), corner, [&](auto at) TILE_LAMBDA {
            block.template Add<lines.kValue>(plan, at, lanes);
          });
          block.AddLinesTo(accumulator, lanes);
        });
  });
}

template <typename Plan>
TILE_INLINE void Reduce(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const Accumulator<Plan> accumulator(step, box);
  if (step.merges) {
    accumulator.Merge();
  } else if constexpr (Plan::kLineAxis == Plan::kReduced.Last()) {
    ReduceAlongLines(plan, box, accumulator);
  } else {
    ReduceAcrossLines(plan, box, accumulator);
  }
  if (step.last) accumulator.Drain(plan);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_REDUCE_H_
