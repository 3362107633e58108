#include "core/schedule/cuda/cluster.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/cuda/operands.h"

namespace tilepool {
namespace {

// The operand that blocks which are neighbours on `axis` could load together, or null. They must
// take the same steps.
const GpuOperand* SharedAlong(const GpuSchedule& schedule, int axis) {
  const GpuStaging& staging = schedule.nest.staging();
  if (!schedule.kernel->Is<Contract>() || schedule.bounds || staging.planes > 2) return nullptr;
  for (int own = 0; own < 2; ++own) {
    const GpuOperand& other = staging.operands[1 - own];
    if (Has(SetOf(staging.operands[own].axes), axis) && other.delivery == Delivery::kTma)
      return &other;
  }
  return nullptr;
}

}  // namespace

void PairBlocks(const GpuSchedule& schedule, const Gpu& gpu, Cuts& cuts) {
  const GpuNest& nest = schedule.nest;
  const Launcher& launcher = schedule.launcher;
  const int64_t shares = launcher.tiles() * launcher.splits();
  const auto waves = [&](int64_t blocks) { return CeilDivide(blocks, gpu.multiprocessors); };
  // Half of a device cannot ask more than its L2 cache gives.
  if (2 * shares <= gpu.multiprocessors || cuts.levels[1].takers != Takers::kWalk) return;
  int best = -1;
  int64_t most_saved = 0;
  for (const int axis : nest.results) {
    const GpuOperand* shared = SharedAlong(schedule, axis);
    const int64_t count = launcher.Count(axis);
    if (shared == nullptr || count < 2 || waves(shares / count * RoundUp(count, 2)) > waves(shares))
      continue;
    if (const int64_t saved = BytesOf(nest, *shared); saved > most_saved)
      std::tie(best, most_saved) = std::pair(axis, saved);
  }
  if (best < 0) return;
  const Axis label = schedule.graph.axes()[best].label;
  std::ranges::find(cuts.levels[0].edges, label, &AxisSize::axis)->size *= 2;
  std::vector<AxisSize>& walked = cuts.levels[1].edges;
  walked.insert(walked.begin(), {.axis = label, .size = nest.block[best]});
  if (cuts.grid) cuts.grid = std::max<int64_t>(*cuts.grid / 2, 1);
}

void ChooseCluster(GpuSchedule& schedule) {
  const Launcher& launcher = schedule.launcher;
  int paired = -1;
  for (const int axis : schedule.nest.results) {
    const int64_t blocks =
        CeilDivide(std::min(launcher.size(axis), launcher.Edge(axis)), schedule.nest.block[axis]);
    if (blocks <= 1) continue;
    if (blocks > 2 || paired >= 0 || SharedAlong(schedule, axis) == nullptr) return;
    paired = axis;
  }
  schedule.nest.staging().cluster_axis = paired;
}

}  // namespace tilepool
