// The rowwise family: reductions along a row, each of which may use those before it, then a write
// of the row or of one result. A row comes from memory in the first sweep, and then from the cache.
//
// Its plan also has:
//
//   Monoids, Number   a monoid for each sweep, and the type of held values
//   kReduced          the row's axes, outermost first
//   kLineAxis         the last of the results or of the row
//   kLines            how many lines of totals a sweep keeps
//   kHeld             how many values the sweeps leave for later, for each line
//   Term              a line of one sweep's terms, given the earlier totals
//   kWritesRow        whether Write is for each line of the row, or once
//   kFetcher          the sweep, or after those the write, that calls Fetch
//   Fetch             prefetches what a later row has in the place of this line

#ifndef KERNELS_FAMILIES_CPU_ROWWISE_H_
#define KERNELS_FAMILIES_CPU_ROWWISE_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/long_sum.h"
#include "kernels/tile/types.h"

namespace tilepool::tile {

// With lines along the row, this is one row. Otherwise it is `kLines` lines of rows side by side,
// and in each of them `Lanes` take part.
template <typename Plan, int kLines, typename Lanes>
class Rows {
 public:
  TILE_INLINE Rows(Plan& plan, const Step& step, const Box<Plan>& box, const Point<Plan>& corner,
                   Lanes lanes)
      : plan_(plan),
        box_(box),
        corner_(corner),
        lanes_(lanes),
        held_(static_cast<Held*>(step.scratch)),
        streams_(step.streams) {}

  // Does the sweep of the first monoid, and then the rest. `totals` are those of the earlier ones.
  template <typename Monoid, typename... Later>
  TILE_INLINE void Run(Types<Monoid, Later...>, const auto&... totals) const {
    constexpr Fixed<sizeof...(totals)> kSweep;
    constexpr int kLast = Plan::kReduced.Last();
    typename Monoid::Total sums[kLines];
    TILE_UNROLL
    for (auto& sum : sums) sum = Monoid::Identity();
    RunCounter<Monoid> runs;
    ForEachLine(kSweep, [&](auto at, auto lanes, int line, Held* held) TILE_LAMBDA {
      if (line == 0 && runs.EndsRun()) {
        TILE_UNROLL
        for (auto& sum : sums) Bank(sum);
      }
      const auto [terms, kept] = plan_.Term(kSweep, at, lanes, held, totals[kAlong ? 0 : line]...);
      const auto position = Ramp<typename Monoid::Position>(at[kLast], kAlong ? 1 : 0);
      sums[line] = Monoid::Add(sums[line], terms, position, kept);
    });

    if constexpr (kAlong) {
      TILE_UNROLL
      for (int line = 1; line < kLines; ++line) sums[0] = Monoid::Combine(sums[0], sums[line]);
      sums[0] = Fold<Monoid>(sums[0]);
    }
    decltype(Monoid::Result(sums[0])) results[kLines];
    TILE_UNROLL
    for (int line = 0; line < kLines; ++line) results[line] = Monoid::Result(sums[line]);
    Run(Types<Later...>(), totals..., results);
  }

  TILE_INLINE void Run(Types<>, const auto&... totals) const {
    const auto write = [&](auto at, auto lanes, int line, Held* held) TILE_LAMBDA {
      plan_.Write(at, lanes, streams_, held, totals[kAlong ? 0 : line]...);
    };
    if constexpr (Plan::kWritesRow) {
      ForEachLine(Fixed<sizeof...(totals)>(), write);
    } else {
      TILE_UNROLL
      for (int line = 0; line < (kAlong ? 1 : kLines); ++line)
        write(Moved(corner_, line), lanes_, line, held_);
    }
  }

 private:
  using Held = Line<typename Plan::Number>;
  static constexpr bool kAlong = Plan::kLineAxis == Plan::kReduced.Last();

  TILE_INLINE static Point<Plan> Moved(Point<Plan> at, int line) {
    at[Plan::kLineAxis] += line * kLanes;
    return at;
  }

  // Calls `visit(at, lanes, line, held)` for each line of the rows, always in the same order.
  TILE_INLINE void ForEachLine(auto phase, auto visit) const {
    Held* held = held_;
    const auto run = [&](auto at, auto lanes, auto count) TILE_LAMBDA {
      TILE_UNROLL
      for (int line = 0; line < count; ++line, held += Plan::kHeld) {
        if constexpr (phase.kValue == Plan::kFetcher) plan_.Fetch(Moved(at, line));
        visit(Moved(at, line), lanes, line, held);
      }
    };
    if constexpr (kAlong) {
      ForEachPoint<Plan::kReduced.Outer()>(box_, corner_, [&](auto start) TILE_LAMBDA {
        ForEachRun<Plan::kLineAxis, Plan::kPeels ? kLines : 0>(box_, start, run);
      });
    } else {
      ForEachPoint<Plan::kReduced>(box_, corner_,
                                   [&](auto at) TILE_LAMBDA { run(at, lanes_, Fixed<kLines>()); });
    }
  }

  Plan& plan_;
  const Box<Plan>& box_;
  Point<Plan> corner_;
  Lanes lanes_;
  Held* held_;
  bool streams_;
};

template <typename Plan>
TILE_INLINE void Rowwise(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const auto run = [&](auto corner, auto lanes, auto lines) TILE_LAMBDA {
    Rows<Plan, lines.kValue, decltype(lanes)>(plan, step, box, corner, lanes)
        .Run(typename Plan::Monoids());
  };
  if constexpr (Plan::kLineAxis == Plan::kReduced.Last()) {
    ForEachPoint<Plan::kResults>(box, Point<Plan>(), [&](auto corner) TILE_LAMBDA {
      run(corner, FirstLanes(1), Fixed<Plan::kLines>());
    });
  } else {
    ForEachPoint<Plan::kResults.Outer()>(box, Point<Plan>(), [&](auto start) TILE_LAMBDA {
      ForEachRun<Plan::kLineAxis, Plan::kPeels ? Plan::kLines : 0>(box, start, run);
    });
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_ROWWISE_H_
