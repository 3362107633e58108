// A sum of floats whose error does not grow with its length.
//
// Terms are added plainly, which costs nothing extra, but only for a short **run**. Then the run's
// total is **banked**: added to the earlier ones, with what that rounds away starting the next run.
// This is Kahan's summation, of runs in place of terms.

#ifndef KERNELS_TILE_LONG_SUM_H_
#define KERNELS_TILE_LONG_SUM_H_

#include "kernels/tile/monoids.h"

namespace tilepool::tile {

template <typename T>
struct Balance {
  Line<T> recent;
  Line<T> banked;
};

// A monoid. Its user calls Bank after each `kRun` adds.
template <typename T, int kRun>
struct LongSum {
  using Number = T;
  using Position = i32;
  using Total = Balance<T>;

  TILE_INLINE static Total Identity() { return {}; }
  TILE_INLINE static Total Add(Total total, Line<T> term, Line<Position> position, auto kept) {
    return {.recent = Sum<T>::Add(total.recent, term, position, kept), .banked = total.banked};
  }
  TILE_INLINE static Total Combine(Total a, Total b) {
    return {.recent = a.recent + b.recent, .banked = a.banked + b.banked};
  }
  TILE_INLINE static Line<T> Result(Total total) { return total.banked + total.recent; }
};

template <typename T>
TILE_INLINE void Bank(Balance<T>& total) {
  const Line<T> banked = total.banked + total.recent;
  const Line<T> lost = total.recent - (banked - total.banked);
  // Beside an infinity there is no error to keep, and it would make a NaN.
  total = {.recent = Select(Holds(Abs(lost) < Splat<T>(kInfinity)), lost, Splat<T>(0)),
           .banked = banked};
}

// The totals of other monoids have nothing to bank.
TILE_INLINE void Bank(auto&) {}

// The monoid for totals that take no more terms, and such a total.
template <typename Monoid>
struct Collapsed {
  using Type = Monoid;
};
template <typename T, int kRun>
struct Collapsed<LongSum<T, kRun>> {
  using Type = Sum<T>;
};

template <typename T>
TILE_INLINE Line<T> Collapse(Balance<T> total) {
  return total.banked + total.recent;
}
TILE_INLINE auto Collapse(auto total) { return total; }

template <int kDistance, typename T>
TILE_INLINE Balance<T> Exchange(Balance<T> total) {
  return {.recent = Exchange<kDistance>(total.recent), .banked = Exchange<kDistance>(total.banked)};
}

// Tells a loop when a monoid's totals are due to be banked. Each turn makes `kAdds` adds to each.
template <typename Monoid, int kAdds = 1>
class RunCounter {
 public:
  TILE_INLINE explicit RunCounter(i64 /*turns_done*/ = 0) {}
  TILE_INLINE static bool EndsRun() { return false; }
};

template <typename T, int kRun, int kAdds>
class RunCounter<LongSum<T, kRun>, kAdds> {
 public:
  TILE_INLINE explicit RunCounter(i64 turns_done = 0)
      : left_(kTurns - static_cast<int>(turns_done % kTurns)) {}

  // Counts one turn.
  TILE_INLINE bool EndsRun() {
    if (--left_ != 0) [[likely]]
      return false;
    left_ = kTurns;
    return true;
  }

 private:
  static constexpr int kTurns = Greatest(kRun / kAdds, 1);

  int left_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_LONG_SUM_H_
