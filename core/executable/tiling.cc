#include "core/executable/tiling.h"

#include <algorithm>
#include <utility>

namespace tilepool {

Tiling Tiling::Of(const Launcher& launcher) {
  const Partitioning& partitioning = launcher.partitioning();
  const Level& cubes = partitioning.cubes();
  Tiling tiling{.counts = {.tiles = launcher.tiles(), .splits = launcher.splits()},
                .result_rank = launcher.result_rank(),
                .swizzles = cubes.swizzle.has_value(),
                .is_stream_k = launcher.stream_k_cubes() > 0,
                .shared_axis = launcher.shared_axis(),
                .merges = launcher.partials() > 0};
  tile::LaunchCounts& counts = tiling.counts;
  counts.cubes = tiling.is_stream_k ? launcher.stream_k_cubes()
                                    : std::min(launcher.grid(), counts.tiles * counts.splits);
  for (int axis = 0; axis < launcher.rank(); ++axis) {
    tiling.axes.push_back({.size = launcher.size(axis),
                           .edge = launcher.Edge(axis),
                           .count = launcher.Count(axis),
                           .runs = launcher.Runs(axis)});
    if (std::ranges::count(cubes.reversed, partitioning.space().axis(axis)) > 0)
      tiling.reversed |= Only(axis);
    if (axis < tiling.result_rank && launcher.Count(axis) > 1)
      counts.down = std::exchange(counts.across, launcher.Count(axis));
  }
  counts.strip = std::min(cubes.swizzle.value_or(1), counts.across);
  return tiling;
}

}  // namespace tilepool
