#include "core/schedule/cpu/preference.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"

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

}  // namespace tilepool
