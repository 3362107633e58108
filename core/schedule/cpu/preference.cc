#include "core/schedule/cpu/preference.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/arithmetic.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {

Edges ExtentsOf(const Kernel& kernel) {
  Edges extents;
  for (const GraphAxis& axis : kernel.graph.axes())
    extents.push_back(std::max<int64_t>(axis.extent, 1));
  return extents;
}

double VolumeOf(const Edges& edges, const AxisOrder& order) {
  double volume = 1;
  for (const int axis : order) volume *= static_cast<double>(edges[axis]);
  return volume;
}

int EvenPiece(double count, int most) {
  count = std::max(count, 1.0);
  return static_cast<int>(std::ceil(count / std::ceil(count / most)));
}

void Grow(Edges& edges, const Edges& extents, const AxisOrder& order, double budget) {
  for (const int axis : order) edges[axis] = std::min(edges[axis], extents[axis]);
  for (const int axis : std::views::reverse(order)) {
    const double room = budget / VolumeOf(edges, order);
    if (room * static_cast<double>(edges[axis]) >= static_cast<double>(extents[axis])) {
      edges[axis] = extents[axis];
      continue;
    }
    const int64_t granules = CeilDivide(extents[axis], edges[axis]);
    const int64_t pieces = CeilDivide(granules, std::max<int64_t>(static_cast<int64_t>(room), 1));
    edges[axis] *= CeilDivide(granules, pieces);
    return;
  }
}

void GrowToPieces(Edges& edges, const Edges& extents, const AxisOrder& order, double pieces,
                  double most) {
  const double granule = VolumeOf(edges, order);
  const double budget = std::ceil(VolumeOf(extents, order) / pieces / granule) * granule;
  Grow(edges, extents, order, std::min(budget, most));
}

void ShareOut(const CpuSchedule& schedule, const Edges& step, int workers, Preference& preferred) {
  const Edges extents = ExtentsOf(*schedule.kernel);
  const double result_time = schedule.cost / VolumeOf(extents, schedule.results);
  const double cube_time =
      std::clamp(schedule.cost / (kCubesPerWorker * workers), kLeastCubeTime, kMostCubeTime);
  preferred.walks = {step};
  preferred.cube = step;
  Grow(preferred.cube, extents, schedule.results, cube_time / result_time);
  double tiles = 1;
  for (const int axis : schedule.results)
    tiles *= static_cast<double>(CeilDivide(extents[axis], preferred.cube[axis]));
  if (workers > 1 && tiles < 2 * workers) {
    const double cubes =
        std::min<double>(schedule.cost / (2 * kLeastCubeTime), kCubesPerWorker * workers);
    preferred.splits = std::max<int64_t>(static_cast<int64_t>(cubes / tiles), 1);
  }
}

}  // namespace tilepool
