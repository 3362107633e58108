// The order in which cubes take tiles.

#ifndef KERNELS_TILE_ORDER_H_
#define KERNELS_TILE_ORDER_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

// The row-major number of the tile that a swizzle takes in turn `number`. It cuts each plane of
// `down` by `across` tiles into strips, and finishes one strip before the next, so that cubes which
// run together share more operands.
template <typename T>
constexpr T Swizzled(T number, T down, T across, T width) {
  const T plane = number - (number % (down * across));
  const T first = (number - plane) / (down * width) * width;
  const T within = number - plane - (first * down);
  const T this_width = width < across - first ? width : across - first;
  return plane + (within / this_width * across) + first + (within % this_width);
}

struct TileOrder {
  int rank = 0;
  const i64* counts = nullptr;  // Of tiles, on each result axis.
  u32 reversed = 0;             // A bit for each axis.
  i64 swizzle = 0;              // The width of a strip, or 0 for none.

  // What a swizzle works on: the count of the last axis that has several tiles, and with `skip` 1
  // of the one before it.
  [[nodiscard]] constexpr i64 LastCount(int skip) const {
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (counts[axis] > 1 && skip-- == 0) return counts[axis];
    }
    return 1;
  }

  // Writes where tile `number` lies in the grid of tiles.
  constexpr void Locate(i64 number, i64* place) const {
    if (swizzle > 0)
      number = Swizzled(number, LastCount(1), LastCount(0), Least(swizzle, LastCount(0)));
    for (int axis = rank - 1; axis >= 0; --axis) {
      place[axis] = number % counts[axis];
      number /= counts[axis];
      if (((reversed >> axis) & 1) != 0) place[axis] = counts[axis] - 1 - place[axis];
    }
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_ORDER_H_
