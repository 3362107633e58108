// The reduce family on a GPU: one monoid over an expression, then an epilogue. Terms are evaluated
// where their operands lie, for several results at a time, so that loads which those share happen
// once. That also makes it the main loop of a skinny contraction.
//
// Its plan also has:
//
//   Monoid        from monoids.h, long_sum.h or siblings.h
//   Term          a line of terms, or of their two Factors, and the lanes in which they are kept
//   kBoundedAxis  -1, or an axis on which no term outside Bounds(at) is kept

#ifndef KERNELS_FAMILIES_CUDA_REDUCE_H_
#define KERNELS_FAMILIES_CUDA_REDUCE_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/fold.h"
#include "kernels/tile/cuda/units.h"

namespace tilepool::tile {

// A product that joins its sum as one multiply-add.
template <typename T>
struct Factors {
  Line<T> a;
  Line<T> b;
};

// The running totals of one thread, for its repeats on the result axes.
template <typename Plan>
class Totals {
 public:
  TILE_INLINE explicit Totals(const Block<Plan>& block)
      : block_(block), first_(Units::template First<Plan::kResults>(block.box.begin)) {
    TILE_UNROLL
    for (Total& total : totals_) total = Monoid::Identity();
  }

  // Adds this thread's terms in the block's steps.
  TILE_INLINE void Walk(Plan& plan) {
    if (!IsInside<Plan, Plan::kResults>(first_, block_.box.end)) return;
    if constexpr (kLinesAreTerms) {
      Walk(plan, AllLanes());
    } else {
      WithLanes<Plan, Plan::kLineAxis>(first_, block_.box.end,
                                       [&](auto lanes) TILE_LAMBDA { Walk(plan, lanes); });
    }
  }

  // Leaves each result's total in the first thread that had terms of it.
  TILE_INLINE void Fold() {
    TILE_UNROLL
    for (Total& total : totals_) {
      if constexpr (kLinesAreTerms) total = tile::Fold<Monoid>(total);
      total = FoldThreads<Monoid, kUsed, Plan::kThreads, kTermBits>(total);
    }
  }

  // Passes folded totals through the epilogue, and stores the results.
  TILE_INLINE void Drain(Plan& plan) const {
    if (!IsOwner()) return;
    TILE_UNROLL
    for (int point = 0; point < kPoints; ++point) {
      const Point<Plan> at = Units::template Repeat<Plan::kResults>(first_, point);
      if (!IsInside<Plan, Plan::kResults>(at, block_.box.end)) continue;
      WithLanes<Plan, kLinesAreTerms ? -1 : Plan::kLineAxis>(
          at, block_.box.end,
          [&](auto lanes) TILE_LAMBDA { plan.Write(at, lanes, Monoid::Result(totals_[point]))(); });
    }
  }

  TILE_INLINE void SaveCarry(const Slice& slice) { Save<kLanes>(CarryOf(slice)); }
  TILE_INLINE void LoadCarry(const Slice& slice) {
    auto carry = CarryOf(slice);
    TILE_UNROLL
    for (Total& total : totals_) total = Load<kLanes>(carry);
  }

  // These two take folded totals. The threads that shared the terms also share the partial sums.
  TILE_INLINE void SavePartial(const Slice& slice) {
    if (IsOwner()) Save<kUsed>(PartialOf(slice, 0));
  }
  TILE_INLINE void AddPartials(const Slice& slice) {
    for (i64 i = Units::template NumberOn<Plan::kReduced>(); i < block_.partials;
         i += Plan::kThreads / kOwners) {
      auto partial = PartialOf(slice, i);
      TILE_UNROLL
      for (Total& total : totals_) total = Merged(total, Load<kUsed>(partial));
    }
  }

 private:
  using Units = tile::Units<Plan>;
  using Monoid = Plan::Monoid;
  using Total = Monoid::Total;

  static constexpr bool kLinesAreTerms = Plan::kReduced.Has(Plan::kLineAxis);
  static constexpr int kUsed = kLinesAreTerms ? 1 : kLanes;  // Lanes of a folded total.
  static constexpr int kPoints = VolumeOf(Plan::kResults, Plan::kRepeats);
  static constexpr int kRepeats = VolumeOf(Plan::kReduced, Plan::kRepeats);
  static constexpr int kOwners = Units::ThreadsOn(Plan::kResults);
  static constexpr u32 kTermBits = Units::BitsOn(Plan::kReduced);

  TILE_INLINE static bool IsOwner() { return (threadIdx.x & kTermBits) == 0; }

  // `lanes` are those of the results.
  TILE_INLINE void Walk(Plan& plan, auto lanes) {
    const Box<Plan> walk = Bounded(plan);
    using Steps = Cursor<Plan, Plan::kReduced>;
    const i64 end = Least(block_.steps.end, Steps::CountOf(walk));
    Steps steps(walk, block_.steps.begin);
    RunCounter<Monoid, kRepeats> runs(block_.steps.begin);
#pragma unroll 1
    for (auto left = static_cast<Index>(Greatest(end - block_.steps.begin, 0)); left > 0; --left) {
      const Point<Plan> first = Units::template First<Plan::kReduced>(steps.at());
      if (Units::template AreAllInside<Plan::kReduced>(first, walk.end)) {
        TILE_UNROLL
        for (int repeat = 0; repeat < kRepeats; ++repeat)
          Add(plan, Units::template Repeat<Plan::kReduced>(first, repeat), lanes);
      } else {
        Units::template ForEachInside<Plan::kReduced>(first, walk.end, [&](auto at) TILE_LAMBDA {
          if constexpr (kLinesAreTerms) {
            Add(plan, at, Units::LanesAt(at, walk.end));
          } else {
            Add(plan, at, lanes);
          }
        });
      }
      steps.Next();
      if (runs.EndsRun()) {
        TILE_UNROLL
        for (Total& total : totals_) Bank(total);
      }
    }
  }

  // From this thread's first result, the share less the steps that none of its results keeps.
  TILE_INLINE Box<Plan> Bounded(Plan& plan) const {
    Box<Plan> walk = {.begin = first_, .end = block_.box.end};
    if constexpr (constexpr int kAxis = Plan::kBoundedAxis; kAxis >= 0) {
      constexpr i64 kEdge = Plan::kBlock[kAxis];
      const i64 begin = walk.begin[kAxis];
      Span kept = {.begin = walk.end[kAxis], .end = begin};
      TILE_UNROLL
      for (int point = 0; point < kPoints; ++point) {
        const Span bounds = plan.Bounds(ResultAt(first_, point));
        kept = {.begin = Least(kept.begin, bounds.begin), .end = Greatest(kept.end, bounds.end)};
      }
      // By whole steps, of which there is at least one: what the plan knows of them must hold.
      const i64 last = Greatest(walk.end[kAxis] - begin - 1, 0) / kEdge;
      const i64 from = Least(Greatest(kept.begin - begin, 0) / kEdge, last);
      const i64 to = Greatest((Least(kept.end, walk.end[kAxis]) - begin - 1) / kEdge, from);
      walk.begin[kAxis] = static_cast<Index>(begin + (from * kEdge));
      if (to < last) walk.end[kAxis] = static_cast<Index>(begin + ((to + 1) * kEdge));
    }
    return walk;
  }

  // A result that overhangs the share repeats the last one inside it, and is dropped at the end.
  TILE_INLINE Point<Plan> ResultAt(const Point<Plan>& first, int point) const {
    Point<Plan> at = Units::template Repeat<Plan::kResults>(first, point);
    ForEachAxis<Plan::kResults>([&](auto axis) TILE_LAMBDA {
      if constexpr (Plan::kRepeats[axis] > 1 && !Plan::kEven.Has(axis))
        at[axis] = at[axis] < block_.box.end[axis] ? at[axis] : block_.box.end[axis] - 1;
    });
    return at;
  }

  TILE_INLINE void Add(Plan& plan, const Point<Plan>& at, auto lanes) {
    constexpr int kPositionAxis = Plan::kReduced.Last();
    const auto position =
        Ramp<typename Monoid::Position>(at[kPositionAxis], kLinesAreTerms ? 1 : 0);
    TILE_UNROLL
    for (int point = 0; point < kPoints; ++point) {
      const auto [values, kept] = plan.Term(ResultAt(at, point), lanes);
      totals_[point] = With(totals_[point], values, position, kept);
    }
  }

  template <typename Which = Monoid, typename T>
  TILE_INLINE static auto With(Which::Total total, Line<T> terms, auto position, auto kept) {
    return Which::Add(total, terms, position, kept);
  }

  template <typename Which = Monoid, typename T>
  TILE_INLINE static auto With(Which::Total total, Factors<T> terms, auto, auto kept) {
    const auto add = [](T a, T b, T c) TILE_LAMBDA { return MultiplyAdd(a, b, c); };
    Line<T>& sum = RecentOf(total);
    sum = Select(kept, Lanewise(add, terms.a, terms.b, sum), sum);
    return total;
  }

  template <typename Which = Monoid, typename T, int kCount>
  TILE_INLINE static Total With(Total total, Each<T, kCount> terms, auto position, auto kept) {
    return ForEachMember<kCount>([&](int i) TILE_LAMBDA {
      return With<typename Which::Member>(total[i], terms[i], position, kept);
    });
  }

  template <typename T>
  TILE_INLINE static Line<T>& RecentOf(Line<T>& total) {
    return total;
  }
  template <typename T>
  TILE_INLINE static Line<T>& RecentOf(Balance<T>& total) {
    return total.recent;
  }

  template <typename Which = Monoid>
  TILE_INLINE static Which::Total Merged(Which::Total total, Which::Total partial) {
    if constexpr (requires { Which::kMembers; }) {
      return ForEachMember<Which::kMembers>(
          [&](int i) TILE_LAMBDA { return Merged<typename Which::Member>(total[i], partial[i]); });
    } else if constexpr (kSame<typename Which::Total, Balance<typename Which::Number>>) {
      total.recent = total.recent + Collapse(partial);
      Bank(total);
      return total;
    } else {
      return Which::Combine(total, partial);
    }
  }

  TILE_INLINE static Spill<Plan::kThreads> CarryOf(const Slice& slice) {
    return {PointerTo(slice.carry), blockIdx.x, kPoints * kTotalBytes<Monoid, kLanes>, threadIdx.x};
  }

  TILE_INLINE Spill<kOwners> PartialOf(const Slice& slice, i64 number) const {
    return {PointerTo(slice.partials), block_.partial + (number * block_.partial_stride),
            kPoints * kTotalBytes<Monoid, kUsed>, Units::template NumberOn<Plan::kResults>()};
  }

  template <int kCount>
  TILE_INLINE void Save(auto spill) {
    TILE_UNROLL
    for (Total& total : totals_)
      ForEachNumber<kCount>(total, [&](auto number) TILE_LAMBDA { spill.Put(number); });
  }

  template <int kCount>
  TILE_INLINE static Total Load(auto& spill) {
    Total total = Monoid::Identity();
    ForEachNumber<kCount>(total, [&](auto& number) TILE_LAMBDA { spill.Take(number); });
    return total;
  }

  const Block<Plan>& block_;
  Point<Plan> first_;
  Total totals_[kPoints];
};

template <typename Plan>
TILE_INLINE void Reduce(Plan& plan, const Launch<Plan, false>& launch) {
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Totals<Plan> totals(block);
    if (!block.first) totals.LoadCarry(launch.slice);
    totals.Walk(plan);
    if (!block.last) return totals.SaveCarry(launch.slice);
    totals.Fold();
    if constexpr (Plan::kSplits) {
      totals.SavePartial(launch.slice);
    } else {
      totals.Drain(plan);
    }
  });
}

template <typename Plan>
TILE_INLINE void Reduce(Plan& plan, const Launch<Plan, true>& merge) {
  merge.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Totals<Plan> totals(block);
    totals.AddPartials(merge.slice);
    totals.Fold();
    totals.Drain(plan);
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_REDUCE_H_
