// The map family on a GPU: no reduction. Copies, casts, gathers, scatters and recipes.

#ifndef KERNELS_FAMILIES_CUDA_MAP_H_
#define KERNELS_FAMILIES_CUDA_MAP_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/units.h"

namespace tilepool::tile {

template <typename Plan>
TILE_INLINE void Map(Plan& plan, const Launch<Plan, false>& launch) {
  using Units = Units<Plan>;
  using Repeats = CountTo<VolumeOf(Plan::kResults, Plan::kRepeats)>::Type;
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    const Point<Plan>& end = block.box.end;
    const Point<Plan> first = Units::template First<Plan::kResults>(block.box.begin);
    if (Units::template AreAllInside<Plan::kResults>(first, end)) {
      // All of a thread's loads are under way before its first store.
      Spread(Repeats(), [&](auto... repeat) TILE_LAMBDA {
        [](auto... store) TILE_LAMBDA {
          (store(), ...);
        }(plan.Write(Units::template Repeat<Plan::kResults>(first, repeat), AllLanes())...);
      });
    } else {
      Units::template ForEachInside<Plan::kResults>(first, end, [&](const auto& at) TILE_LAMBDA {
        plan.Write(at, Units::LanesAt(at, end))();
      });
    }
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_MAP_H_
