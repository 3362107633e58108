// The map family on a GPU: no reduction. Copies, casts, gathers, scatters and recipes.
//
// With a kCrossAxis, a thread has a square of points, and Cross gives a line of the load that lies
// along that axis. Write is then given that load's bits along its own axis.

#ifndef KERNELS_FAMILIES_CUDA_MAP_H_
#define KERNELS_FAMILIES_CUDA_MAP_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/units.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

template <typename Plan>
TILE_INLINE void MapSquare(Plan& plan, const Point<Plan>& corner) {
  const auto moved = [&](int axis, int points) TILE_LAMBDA {
    Point<Plan> at = corner;
    at[axis] += points;
    return at;
  };
  const auto square = ForEachMember<kLanes>(
      [&](int lane) TILE_LAMBDA { return plan.Cross(moved(Plan::kLineAxis, lane)); });
  const auto write = [&](int row) TILE_LAMBDA {
    return plan.Write(moved(Plan::kCrossAxis, row), AllLanes(),
                      LineOf([&](int lane) TILE_LAMBDA { return square[lane][row]; }));
  };
  EvaluateThenStore<kLanes>(write);
}

template <typename Plan>
TILE_INLINE void Map(Plan& plan, const Launch<Plan, false>& launch) {
  using Units = Units<Plan>;
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    const Point<Plan>& end = block.box.end;
    const Point<Plan> first = Units::template First<Plan::kResults>(block.box.begin);
    if constexpr (Plan::kCrossAxis >= 0) {
      if (IsInside<Plan, Plan::kResults>(first, end)) MapSquare(plan, first);
    } else if (Units::template AreAllInside<Plan::kResults>(first, end)) {
      EvaluateThenStore<VolumeOf(Plan::kResults, Plan::kRepeats)>([&](int repeat) TILE_LAMBDA {
        return plan.Write(Units::template Repeat<Plan::kResults>(first, repeat), AllLanes());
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
