#include "core/schedule/stated.h"

#include <utility>

namespace tilepool {

Stated Stated::From(const Partitioning& given, bool uncut) {
  const Space& space = given.space();
  const OptionalEdges none(space.rank());
  Stated stated{.anything = uncut || !given.cuts().levels.empty(),
                .uncut = uncut,
                .outermost = none,
                .box = none,
                .planes = none,
                .innermost = none,
                .units = none,
                .leaf = given.cuts().leaf};
  for (int axis = 0; axis < space.rank(); ++axis)
    stated.outermost[axis] = given.OutermostEdge(axis).value_or(0);
  for (const Level& level : given.cuts().levels) {
    stated.splits |= !level.across.empty() || level.shared_by.has_value();
    stated.has_planes |= level.takers == Takers::kPlanes;
    stated.has_units |= level.takers == Takers::kUnits;
    if (level.stages) stated.stages = level.stages;
    if (level.fillers) stated.fillers = level.fillers;
    if (level.delivery != Delivery::kAuto) stated.delivery = level.delivery;
    for (const auto& [axis, edge] : level.edges) {
      const int position = space.shape().PositionOf(axis).value_or(0);
      (level.takers == Takers::kUnits ? stated.units : stated.innermost)[position] = edge;
      if (level.takers == Takers::kPlanes) stated.planes[position] = edge;
      if (!stated.has_planes && !stated.has_units) stated.box[position] = edge;
    }
  }
  return stated;
}

void AddInnerLevel(Takers takers, const OptionalEdges& edges, const Space& space,
                   std::vector<Level>& levels) {
  Level level{.takers = takers};
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (edges[axis] == 0) continue;
    for (const Level& above : levels) {
      if (Find(above.edges, space.axis(axis)).value_or(0) % edges[axis] != 0) return;
    }
    level.edges.push_back({.axis = space.axis(axis), .size = edges[axis]});
  }
  if (!level.edges.empty()) levels.push_back(std::move(level));
}

}  // namespace tilepool
