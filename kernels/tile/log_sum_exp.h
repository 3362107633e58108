// A log-sum-exp in one pass, as a monoid.

#ifndef KERNELS_TILE_LOG_SUM_EXP_H_
#define KERNELS_TILE_LOG_SUM_EXP_H_

#include "kernels/tile/functions.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

// A total is the greatest term, and the sum of the exponentials of all terms less that.
template <typename T>
struct LogSumExp {
  using Number = T;
  using Position = i32;
  using Total = Each<Line<T>, 2>;

  TILE_INLINE static Total Identity() { return Together(Splat<T>(-kInfinity), Splat<T>(0)); }
  TILE_INLINE static Total Of(Line<T> term) { return Together(term, Splat<T>(1)); }

  TILE_INLINE static Total Add(Total total, Line<T> term, Line<Position>, auto kept) {
    return Combine(total, Of(Select(kept, term, Splat<T>(-kInfinity))));
  }

  TILE_INLINE static Total Combine(Total a, Total b) {
    // Equal infinities have no difference.
    const Line<T> scale = Exp(Select(Holds(a[0] == b[0]), Splat<T>(0), -Abs(a[0] - b[0])));
    const Mask rises = Holds(a[0] < b[0]);
    return Together(Maximum(a[0], b[0]),
                    Select(rises, b[1], a[1]) + (Select(rises, a[1], b[1]) * scale));
  }

  TILE_INLINE static Line<T> Result(Total total) { return total[0] + Log(total[1]); }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_LOG_SUM_EXP_H_
