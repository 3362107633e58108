#include "core/schedule/cuda/summation.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/summation.h"

namespace tilepool {
namespace {

// A staged kernel's totals leave their registers at the end of each stretch, which empties its
// pipeline. So only a sum of more adds than the first has stretches, of as many as the second.
constexpr double kLongProduct = 4096;
constexpr int64_t kStretchAdds = 512;

void LimitStagedRuns(const GpuNest& nest, double steps, double partials, GpuStaging& staging) {
  const GpuLeaf& leaf = staging.about_leaf();
  const int depth_of_add =
      leaf.on_tensor_cores ? leaf.least_depth_bytes / kLineBytes * nest.lanes : 1;
  // Without values, the threads of a row share its keys, and add them one by one.
  const int64_t adds_in_step =
      CeilDivide(ProductOn(nest.block, nest.reduced),
                 staging.columns().is_absent ? leaf.threads_in_row : depth_of_add);
  const int64_t stretch = std::max<int64_t>(kStretchAdds / adds_in_step, 1);
  if (steps * partials * static_cast<double>(adds_in_step) <= kLongProduct) return;
  if (steps > static_cast<double>(stretch)) staging.stretch = stretch;
  staging.merges_in_groups = partials > kStretchAdds;
}

}  // namespace

void LimitRunsOnGpu(GpuSchedule& schedule, GpuNest& nest) {
  const Kernel& kernel = *schedule.kernel;
  const Launcher& launcher = schedule.launcher;
  // Of one cube's walk, and the partial sums of one tile that a merge then adds.
  double steps = 1;
  for (const int axis : nest.reduced)
    steps *= static_cast<double>(CeilDivide(launcher.size(axis), nest.block[axis]));
  steps = std::ceil(steps / static_cast<double>(launcher.splits()));
  const auto partials = static_cast<double>(
      std::max(launcher.splits(),
               CeilDivide(launcher.stream_k_cubes(), std::max<int64_t>(launcher.tiles(), 1))));

  if (nest.is_staged()) {
    if (kernel.reduction() != nullptr && kernel.reduction()->Rounds())
      LimitStagedRuns(nest, steps, partials, nest.staging());
    return;
  }
  double repeats = 1;
  for (const int axis : nest.reduced) repeats *= nest.in_place().repeats[axis];
  const auto is_reduced = [&](int axis) { return axis >= kernel.result_rank; };
  const double threads = std::exp2(std::ranges::count_if(nest.in_place().thread_bits, is_reduced));
  BankLongRuns(schedule, std::max(steps * repeats, partials / threads), kernel.Is<Contract>());
}

}  // namespace tilepool
