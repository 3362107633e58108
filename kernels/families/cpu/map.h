// The map family: no reduction. Copies, casts, gathers, scatters and recipes.
//
// Its plan also has Fetch, which asks for what its large loads have some way past a point.

#ifndef KERNELS_FAMILIES_CPU_MAP_H_
#define KERNELS_FAMILIES_CPU_MAP_H_

#include "kernels/tile/cpu/entry.h"

namespace tilepool::tile {

template <typename Plan>
TILE_INLINE void Map(Plan& plan, const Step& step) {
  const bool streams = step.streams;
  ForEachLine<Plan::kResults, Plan::kPeels>(BoxOf<Plan>(step.box), Point<Plan>(),
                                            [&](auto at, auto lanes) TILE_LAMBDA {
                                              plan.Fetch(at);
                                              plan.Write(at, lanes, streams);
                                            });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_MAP_H_
