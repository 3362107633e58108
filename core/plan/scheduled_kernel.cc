#include "core/plan/scheduled_kernel.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/kernel/declined.h"
#include "core/schedule/cpu/cut.h"
#include "core/schedule/cuda/cut.h"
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

// A row stays whole, and so do a dot's depth and the terms of a tally.
bool CutsWhatIsFused(const Kernel& kernel, const Partitioning& given) {
  AxisSet whole = kernel.Is<Rowwise>() || kernel.Is<Tally>() ? kernel.reduced_axes() : 0;
  if (const auto* pairwise = kernel.As<Pairwise>()) whole = pairwise->depth_axes;
  return std::ranges::any_of(Members(whole), [&](int axis) {
    return given.OutermostEdge(axis) || Find(given.cubes().across, given.space().axis(axis));
  });
}

}  // namespace

absl::StatusOr<ScheduledKernel> ScheduledKernel::Make(std::shared_ptr<const Kernel> kernel,
                                                      const Cuts* stated, const Setting& setting) {
  if (stated != nullptr && stated->levels.size() > kMostLevels) {
    return Invalid("a partitioning has %d levels, and the limit is %d", stated->levels.size(),
                   kMostLevels);
  }
  // The heuristics count points in doubles.
  double points = 1;
  for (const GraphAxis& axis : kernel->graph.axes())
    points *= static_cast<double>(std::max<int64_t>(axis.extent, 1));
  if (points > kMostPoints)
    return Invalid("a statement's space has more than %g points", kMostPoints);
  ASSIGN_OR_RETURN(const Space space, SpaceOf(*kernel));
  ASSIGN_OR_RETURN(
      const Partitioning given,
      Partitioning::Make(space, kernel->result_rank, stated != nullptr ? *stated : Cuts()));
  if (CutsWhatIsFused(*kernel, given))
    return Declined("the stated partitioning cuts an axis that they need whole");
  const bool uncut = stated != nullptr && stated->levels.empty();
  if (setting.target.gpu) {
    GpuSchedule schedule(std::move(kernel));
    RETURN_IF_ERROR(CutForGpu(schedule, given, uncut, setting));
    return ScheduledKernel{.on_target = std::move(schedule)};
  }
  CpuSchedule schedule(std::move(kernel));
  RETURN_IF_ERROR(CutForCpu(schedule, given, uncut, setting.target));
  return ScheduledKernel{.on_target = std::move(schedule)};
}

}  // namespace tilepool
