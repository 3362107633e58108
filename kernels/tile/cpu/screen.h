// Squared distances for a search, in which few pairs matter. One product gives a lower bound of
// each, from |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, in half the instructions. That form loses digits,
// so a pair that its bound does not rule out is measured by its differences.

#ifndef KERNELS_TILE_CPU_SCREEN_H_
#define KERNELS_TILE_CPU_SCREEN_H_

#include "kernels/tile/cpu/leaves.h"
#include "kernels/tile/cpu/memory.h"

namespace tilepool::tile {

template <typename T>
struct ScreenLeaf : FmaLeaf<Sum<T>> {
  static constexpr int kExtraWords = 2;

  // Appends 1 and a share of its norm to a staged row, in the order that pairs them with the other
  // side's. The share is short by more than all the roundings and underflows can come to.
  TILE_INLINE static void Extend(T* row, i64 depth, bool is_key) {
    constexpr T kRounding = sizeof(T) == 4 ? 0x1p-24 : 0x1p-53;
    Line<T> squares = {};
    for (i64 d = 0; d < depth; d += kLanes) {
      const Mask lanes = FirstLanes(depth - d);
      const Line<T> line = Select(lanes, ReadLine(row + d), Line<T>{});
      squares += line * line;
    }
    const T norm = Fold<Sum<T>>(squares)[0] * (1 - (8 * kRounding * static_cast<T>(depth + 4)));
    row[is_key ? depth + 1 : depth] = 1;
    row[is_key ? depth : depth + 1] = (T{0x1p-100} - norm) / 2;
  }

  // From a product of extended rows. One that overflowed says nothing.
  TILE_INLINE static Line<T> LowerBound(Line<T> product) {
    const Line<T> bound = product * -2;
    return bound > 0 && bound < kInfinity ? bound : Line<T>{};
  }

  // From a key to a line of queries, whose next line in depth is `pitch` further on.
  TILE_INLINE static Line<T> Measure(const T* key, const T* queries, i64 pitch, i64 depth) {
    constexpr int kWays = 4;
    Line<T> sums[kWays] = {};
    const auto add = [&](int way, i64 d) TILE_LAMBDA {
      sums[way] = DistanceLeaf<T, true>::Multiply(sums[way], Splat<T>(key[d]),
                                                  ReadLine(queries + (d * pitch)));
    };
    i64 d = 0;
    for (; d + kWays <= depth; d += kWays) {
      TILE_UNROLL
      for (int way = 0; way < kWays; ++way) add(way, d + way);
    }
    for (; d < depth; ++d) add(0, d);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

template <typename Leaf>
concept Screens = requires { Leaf::kExtraWords; };

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_SCREEN_H_
