#include "core/plan/cut.h"

#include <algorithm>
#include <vector>

#include "core/plan/cpu/cut.h"
#include "core/plan/cuda/cut.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr double kMostPoints = 1e100;

absl::StatusOr<Space> SpaceOf(const Kernel& kernel) {
  std::vector<AxisSize> sizes;
  std::vector<Axis> dynamic;
  for (const GraphAxis& axis : kernel.graph.axes()) {
    sizes.push_back({.axis = axis.label, .size = axis.extent});
    if (axis.is_dynamic()) dynamic.push_back(axis.label);
  }
  ASSIGN_OR_RETURN(const Space space, Space::Of(sizes));
  return space.WithDynamic(dynamic);
}

// A row stays whole, and so does attention's depth.
bool CutsWhatIsFused(const Kernel& kernel, const Partitioning& given) {
  AxisSet whole = kernel.rowwise ? kernel.reduced_axes() : 0;
  if (kernel.attention) whole = kernel.attention->depth_axes;
  return std::ranges::any_of(Members(whole), [&](int axis) {
    return given.OutermostEdge(axis) || Find(given.cubes().across, given.space().axis(axis));
  });
}

}  // namespace

absl::Status Cut(Kernel& kernel, const Cuts* stated, const Setting& setting) {
  if (stated != nullptr && stated->levels.size() > kMostLevels) {
    return Invalid("a partitioning has %d levels, and the limit is %d", stated->levels.size(),
                   kMostLevels);
  }
  // The heuristics count points in doubles.
  double points = 1;
  for (const GraphAxis& axis : kernel.graph.axes())
    points *= static_cast<double>(std::max<int64_t>(axis.extent, 1));
  if (points > kMostPoints)
    return Invalid("a statement's space has more than %g points", kMostPoints);
  ASSIGN_OR_RETURN(const Space space, SpaceOf(kernel));
  ASSIGN_OR_RETURN(
      const Partitioning given,
      Partitioning::Make(space, kernel.result_rank, stated != nullptr ? *stated : Cuts()));
  if (CutsWhatIsFused(kernel, given)) return Declined();
  const bool uncut = stated != nullptr && stated->levels.empty();
  return setting.target.gpu ? CutForGpu(kernel, given, uncut, setting)
                            : CutForCpu(kernel, given, uncut, setting.target);
}

}  // namespace tilepool
