// What scans have in common on all targets. A scan's monoid need not commute: Combine takes the
// earlier total first. It also has Of, the total of one term.

#ifndef KERNELS_TILE_SCANS_H_
#define KERNELS_TILE_SCANS_H_

#include "kernels/tile/log_sum_exp.h"
#include "kernels/tile/long_sum.h"
#include "kernels/tile/monoids.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

// A total is the function `h -> a * h + b` that some steps come to, as the pair of a and b.
template <typename T>
struct Recurrence {
  using Number = T;
  using Total = Each<Line<T>, 2>;

  TILE_INLINE static Total Identity() { return Together(Splat<T>(1), Splat<T>(0)); }
  TILE_INLINE static Total Of(Total step) { return step; }
  TILE_INLINE static Total Combine(Total earlier, Total later) {
    return Together(Scaled(earlier[0], later[0]), Scaled(earlier[1], later[0]) + later[1]);
  }
  TILE_INLINE static Line<T> Result(Total total) { return total[1]; }

 private:
  // A product of many factors may overflow where no step does, so here 0 times infinity is 0.
  TILE_INLINE static Line<T> Scaled(Line<T> x, Line<T> factor) {
    const Line<T> product = x * factor;
    return Select(Holds(IsNan(product)) & ~Holds(IsNan(x + factor)), Splat<T>(0), product);
  }
};

// `function` of each line of some totals.
template <typename T>
TILE_INLINE Line<T> LineByLine(auto function, Line<T> first, auto... others) {
  return function(first, others...);
}
template <typename T, int kCount>
TILE_INLINE Each<T, kCount> LineByLine(auto function, Each<T, kCount> first, auto... others) {
  return ForEachMember<kCount>([&](int i) TILE_LAMBDA { return function(first[i], others[i]...); });
}

template <typename Total>
TILE_INLINE Total SelectTotal(auto lanes, Total yes, Total no) {
  return LineByLine([&](auto a, auto b) TILE_LAMBDA { return Select(lanes, a, b); }, yes, no);
}

// The total of each lane's own term.
template <typename Monoid>
TILE_INLINE auto TotalsOf(auto terms) {
  return SelectTotal(terms.kept, Monoid::Of(terms.values), Monoid::Identity());
}

// The total of each lane and those before it.
template <typename Monoid, int kHalf = 1>
TILE_INLINE auto ScanLanes(auto totals) {
  if constexpr (kHalf == kLanes) {
    return totals;
  } else {
    const auto earlier =
        LineByLine([](auto line) TILE_LAMBDA { return EndOfFirstHalf<kHalf>(line); }, totals);
    const Mask is_later = Holds((Ramp<i32>(0) & kHalf) != 0);
    return ScanLanes<Monoid, 2 * kHalf>(
        SelectTotal(is_later, Monoid::Combine(earlier, totals), totals));
  }
}

TILE_INLINE auto LastLaneOf(auto totals) {
  return LineByLine([](auto line) TILE_LAMBDA { return EndOfFirstHalf<kLanes>(line); }, totals);
}

// The total of all terms so far. Where adding rounds, the recent ones are kept apart and banked now
// and then, as in a long sum.
template <typename Monoid>
struct Carry {
  using Number = Monoid::Number;
  using Total = Monoid::Total;

  static constexpr bool kSums = kIsFloat<Number> && kSame<Monoid, Sum<Number>>;
  static constexpr bool kBanks = kSums || kSame<Monoid, LogSumExp<Number>>;
  // How many adds may come between two calls of Bank. Without compensation, fewer calls are better.
  static constexpr int kRun = kSums ? 64 : 1024;

  TILE_INLINE void Add(Total later) { recent = Monoid::Combine(recent, later); }

  [[nodiscard]] TILE_INLINE Total Whole() const { return AfterBanked(recent); }
  [[nodiscard]] TILE_INLINE Total With(Total later) const {
    return AfterBanked(Monoid::Combine(recent, later));
  }

  TILE_INLINE void Bank() {
    if constexpr (kSums) {
      Balance<Number> balance = {.recent = recent, .banked = banked};
      tile::Bank(balance);
      *this = {.banked = balance.banked, .recent = balance.recent};
    } else if constexpr (kBanks) {
      *this = {.banked = Whole()};
    }
  }

  [[nodiscard]] TILE_INLINE Total AfterBanked(Total later) const {
    return kBanks ? Monoid::Combine(banked, later) : later;
  }

  Total banked = Monoid::Identity();
  Total recent = Monoid::Identity();
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_SCANS_H_
