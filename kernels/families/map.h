// The map family: no reduction. Copies, casts, gathers, scatters and recipes.
//
// Its plan also has kStreams: whether Write streams its stores.

#ifndef KERNELS_FAMILIES_MAP_H_
#define KERNELS_FAMILIES_MAP_H_

#include "kernels/tile/plan.h"

namespace tilepool::tile {

template <typename Plan>
TILE_INLINE void Map(Plan& plan, const Step& step) {
  ForEachLine<Plan::kResults, Plan::kPeels>(BoxOf<Plan>(step), Point<Plan>(),
                                            [&](auto at, auto lanes)
                                                TILE_LAMBDA { plan.Write(at, lanes); });
  if constexpr (Plan::kStreams) FinishStreaming();
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_MAP_H_
