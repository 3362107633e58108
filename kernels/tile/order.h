// The order in which cubes take tiles.

#ifndef KERNELS_TILE_ORDER_H_
#define KERNELS_TILE_ORDER_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

struct TileOrder {
  int rank = 0;
  const i64* counts = nullptr;  // Of tiles, on each result axis.
  u32 reversed = 0;             // A bit for each axis.
  i64 swizzle = 0;              // The width of a strip, or 0 for none.

  // Writes where tile `number` lies in the grid of tiles.
  //
  // Tiles are numbered row-major. A swizzle cuts the last axis that has several tiles into strips,
  // and finishes one strip before the next, so that cubes which run together share more operands.
  constexpr void Locate(i64 number, i64* place) const {
    int across = rank - 1;
    while (across > 0 && counts[across] == 1) place[across--] = 0;
    int down = across - 1;
    while (down > 0 && counts[down] == 1) place[down--] = 0;

    int axis = across;
    if (swizzle > 0 && down >= 0) {
      const i64 plane = counts[down] * counts[across];
      const i64 width = Least(swizzle, counts[across]);
      const i64 first = number % plane / (counts[down] * width) * width;
      const i64 within = (number % plane) - (first * counts[down]);
      const i64 this_width = Least(width, counts[across] - first);
      place[down] = within / this_width;
      place[across] = first + (within % this_width);
      number /= plane;
      axis = down - 1;
    }
    for (; axis >= 0; --axis) {
      place[axis] = number % counts[axis];
      number /= counts[axis];
    }
    for (axis = 0; axis < rank; ++axis) {
      if (((reversed >> axis) & 1) != 0) place[axis] = counts[axis] - 1 - place[axis];
    }
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_ORDER_H_
