// The rowwise family on a GPU: reductions along a row, each of which may use those before it, then
// a write of the row or of one result. If a cube's threads cover the row in one step, they hold its
// values in registers, and it is read once.
//
// Its plan has what units.h lists, and:
//
//   Monoids, Number   a monoid for each sweep, and the type of held values
//   kHeld             how many values the sweeps leave for later, for each line
//   Term              a line of one sweep's terms, given the earlier totals
//   kWritesRow        whether Write is for each line of the row, or once

#ifndef KERNELS_FAMILIES_CUDA_ROWWISE_H_
#define KERNELS_FAMILIES_CUDA_ROWWISE_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/fold.h"
#include "kernels/tile/cuda/units.h"
#include "kernels/tile/types.h"

namespace tilepool::tile {

// One thread's part of one row, or of a line of rows.
template <typename Plan>
class Row {
 public:
  TILE_INLINE Row(Plan& plan, const Box<Plan>& box)
      : plan_(plan),
        box_{.begin = Units::template First<Plan::kResults>(box.begin), .end = box.end},
        exists_(IsInside<Plan, Plan::kResults>(box_.begin, box.end)) {}

  // Does the sweep of the first monoid, and then the rest. `totals` are those of the earlier ones.
  template <typename Monoid, typename... Later>
  TILE_INLINE void Run(Types<Monoid, Later...>, auto... totals) {
    constexpr Fixed<sizeof...(totals)> kSweep;
    constexpr int kLast = Plan::kReduced.Last();
    auto total = Monoid::Identity();
    RunCounter<Monoid, kRepeats> runs;
    ForEachStep([&](const Point<Plan>& first) TILE_LAMBDA {
      TILE_UNROLL
      for (int repeat = 0; repeat < kRepeats; ++repeat) {
        const auto [at, inside, held] = LineAt(first, repeat);
        const auto [terms, kept] = plan_.Term(kSweep, at, LanesAt(at), held, totals...);
        const auto position = Ramp<typename Monoid::Position>(at[kLast], kAlong ? 1 : 0);
        total = Monoid::Add(total, terms, position, Both(kept, inside));
      }
      if (runs.EndsRun()) Bank(total);
    });
    Run(Types<Later...>(), totals..., Monoid::Result(Share<Monoid>(total)));
  }

  TILE_INLINE void Run(Types<>, auto... totals) {
    if constexpr (Plan::kWritesRow) {
      ForEachStep([&](const Point<Plan>& first) TILE_LAMBDA {
        Unroll<Pieces(kRepeats, kWrittenTogether)>([&](auto batch) TILE_LAMBDA {
          WriteLines<batch * kWrittenTogether>(first, totals...);
        });
      });
    } else if (exists_ && (threadIdx.x & kRowBits) == 0) {
      WithLanes<Plan, kAlong ? -1 : Plan::kLineAxis>(
          box_.begin, box_.end,
          [&](auto lanes) TILE_LAMBDA { plan_.Write(box_.begin, lanes, held_, totals...)(); });
    }
  }

 private:
  using Units = tile::Units<Plan>;
  using Held = Line<typename Plan::Number>;

  static constexpr bool kAlong = Plan::kReduced.Has(Plan::kLineAxis);
  static constexpr int kUsed = kAlong ? 1 : kLanes;  // Lanes of a folded total.
  static constexpr int kRepeats = VolumeOf(Plan::kReduced, Plan::kRepeats);
  static constexpr int kWrittenTogether = 4;
  static constexpr u32 kRowBits = Units::BitsOn(Plan::kReduced);

  TILE_INLINE auto LanesAt(const Point<Plan>& at) const { return Units::LanesAt(at, box_.end); }

  struct Place {
    Point<Plan> at;
    bool inside;
    Held* held;
  };

  // A line beyond the row repeats its first. With no branch, all the loads go out together.
  TILE_INLINE Place LineAt(const Point<Plan>& first, int repeat) {
    Point<Plan> at = Units::template Repeat<Plan::kReduced>(first, repeat);
    const bool inside = IsInside<Plan, Plan::kReduced>(at, box_.end);
    ForEachAxis<Plan::kReduced>([&](auto axis) TILE_LAMBDA { at[axis] = inside ? at[axis] : 0; });
    return {at, inside, held_ + (repeat * Plan::kHeld)};
  }

  // Their loads, such as those of a norm's weights, all go before their first store.
  template <int kFirst>
  TILE_INLINE void WriteLines(const Point<Plan>& first, auto... totals) {
    const auto evaluate = [&](int i) TILE_LAMBDA {
      const Place line = LineAt(first, kFirst + i);
      const auto store = plan_.Write(line.at, LanesAt(line.at), line.held, totals...);
      return [store, inside = line.inside]() TILE_LAMBDA {
        if (inside) store();
      };
    };
    EvaluateThenStore<Least(kRepeats - kFirst, kWrittenTogether)>(evaluate);
  }

  // Calls `visit(first)` with this thread's first point of each step.
  TILE_INLINE void ForEachStep(auto visit) {
    if (!exists_) return;
    using Steps = Cursor<Plan, Plan::kReduced>;
    Steps steps(box_, 0);
#pragma unroll 1
    for (auto left = static_cast<Index>(Plan::kHeld > 0 ? 1 : Steps::CountOf(box_)); left > 0;
         --left) {
      visit(Units::template First<Plan::kReduced>(steps.at()));
      steps.Next();
    }
  }

  // The row's total, in all of its threads. Every thread of the cube must call it.
  template <typename Monoid>
  TILE_INLINE static auto Share(Monoid::Total total) {
    constexpr u32 kWarps = kRowBits / kPlaneThreads * kPlaneThreads;
    if constexpr (kAlong) total = Fold<Monoid>(total);
    total = FoldThreads<Monoid, kUsed, Plan::kThreads, kRowBits - kWarps>(total);
    if constexpr (kWarps != 0) {
      Spill<Plan::kThreads> mine(SharedPointer(), 0, 0, threadIdx.x);
      ForEachNumber<kUsed>(total, [&](auto number) TILE_LAMBDA { mine.Put(number); });
      __syncthreads();
      total = Monoid::Identity();
      TILE_UNROLL
      for (u32 warp = 0; warp <= kWarps; warp += kPlaneThreads) {
        if ((warp & ~kWarps) != 0) continue;
        Spill<Plan::kThreads> theirs(SharedPointer(), 0, 0, (threadIdx.x & ~kRowBits) + warp);
        auto other = Monoid::Identity();
        ForEachNumber<kUsed>(other, [&](auto& number) TILE_LAMBDA { theirs.Take(number); });
        total = Monoid::Combine(total, other);
      }
      __syncthreads();
    }
    return total;
  }

  Plan& plan_;
  Box<Plan> box_;
  bool exists_;
  Held held_[Greatest(kRepeats * Plan::kHeld, 1)];
};

template <typename Plan>
TILE_INLINE void Rowwise(Plan& plan, const Launch<Plan, false>& launch) {
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Row<Plan>(plan, block.box).Run(typename Plan::Monoids());
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_ROWWISE_H_
