// What reductions accumulate with. A monoid has:
//
//   Number    the type of its terms
//   Position  the type that numbers its terms
//   Total     a line of running totals
//   Identity  the total of no terms
//   Add       a total with one more term, which lies at `position`, in the lanes that are `kept`
//   Combine   the total of two totals
//   Result    what a total comes to

#ifndef KERNELS_TILE_MONOIDS_H_
#define KERNELS_TILE_MONOIDS_H_

#include "kernels/tile/arithmetic.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// A line of terms, and the lanes in which they are kept.
template <typename Values, typename Lanes>
struct Terms {
  Values values;
  Lanes kept;
};

template <typename Values, typename Lanes>
TILE_INLINE Terms<Values, Lanes> Keep(Values values, Lanes kept) {
  return {.values = values, .kept = kept};
}

// The part that all monoids share whose total is a number.
template <typename Monoid, typename T>
struct PlainMonoid {  // NOLINT(bugprone-crtp-constructor-accessibility): it is never constructed.
  using Number = T;
  using Position = i32;
  using Total = Line<T>;

  TILE_INLINE static Line<T> Identity() { return Splat<T>(Monoid::kIdentity); }
  TILE_INLINE static Line<T> Of(Line<T> term) { return term; }
  TILE_INLINE static Line<T> Add(Line<T> total, Line<T> term, Line<Position>, auto kept) {
    return Select(kept, Monoid::Combine(total, term), total);
  }
  TILE_INLINE static Line<T> Result(Line<T> total) { return total; }
};

template <typename T>
struct Sum : PlainMonoid<Sum<T>, T> {
  static constexpr T kIdentity = 0;
  TILE_INLINE static auto Combine(auto a, auto b) { return Plus(a, b); }
};

template <typename T>
struct Product : PlainMonoid<Product<T>, T> {
  static constexpr T kIdentity = 1;
  TILE_INLINE static auto Combine(auto a, auto b) { return Times(a, b); }
};

template <typename T>
struct Max : PlainMonoid<Max<T>, T> {
  static constexpr T kIdentity =
      kIsFloat<T> ? static_cast<T>(-kInfinity) : static_cast<T>(-kLargestI64 - 1);
  TILE_INLINE static auto Combine(auto a, auto b) { return Maximum(a, b); }
};

template <typename T>
struct Min : PlainMonoid<Min<T>, T> {
  static constexpr T kIdentity =
      kIsFloat<T> ? static_cast<T>(kInfinity) : static_cast<T>(kLargestI64);
  TILE_INLINE static auto Combine(auto a, auto b) { return Minimum(a, b); }
};

// In each lane the best term so far, and where it lies; -1 if there is none.
template <typename T, typename Position>
struct Candidates {
  Line<T> value;
  Line<Position> position;
};

// The first extreme, of which NaN is the most extreme.
template <typename T, typename P, bool kGreatest>
struct ArgExtreme {
  using Number = T;
  using Position = P;
  using Total = Candidates<T, P>;

  TILE_INLINE static Total Identity() { return {.value = {}, .position = Splat<Position>(-1)}; }

  // Each lane's terms must come in order of position.
  TILE_INLINE static Total Add(Total best, Line<T> term, Line<Position> position, auto kept) {
    const Mask wins = Holds(best.position < 0) | Beats(term, best.value);
    return Choose(Both(kept, wins), {.value = term, .position = position}, best);
  }

  TILE_INLINE static Total Combine(Total a, Total b) {
    const Mask first_of_equals = ~Beats(a.value, b.value) & Holds(b.position < a.position);
    const Mask wins = Holds(a.position < 0) | Beats(b.value, a.value) | first_of_equals;
    return Choose(wins & Holds(b.position >= 0), b, a);
  }

  TILE_INLINE static Line<Position> Result(Total best) { return best.position; }

 private:
  TILE_INLINE static Mask Beats(Line<T> a, Line<T> b) {
    return ~Holds(kGreatest ? a <= b : a >= b) & ~Holds(IsNan(b));
  }

  TILE_INLINE static Total Choose(Mask lanes, Total yes, Total no) {
    return {.value = Select(lanes, yes.value, no.value),
            .position = Select(lanes, yes.position, no.position)};
  }
};

template <typename T, typename Position>
using ArgMax = ArgExtreme<T, Position, true>;
template <typename T, typename Position>
using ArgMin = ArgExtreme<T, Position, false>;

template <int kDistance, typename T, typename Position>
TILE_INLINE Candidates<T, Position> Exchange(Candidates<T, Position> line) {
  return {.value = Exchange<kDistance>(line.value), .position = Exchange<kDistance>(line.position)};
}

// The total of all lanes, in the first.
template <typename Monoid, int kDistance = kLanes / 2>
TILE_INLINE auto Fold(auto totals) {
  if constexpr (kDistance == 0) {
    return totals;
  } else {
    return Fold<Monoid, kDistance / 2>(Monoid::Combine(totals, Exchange<kDistance>(totals)));
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_MONOIDS_H_
