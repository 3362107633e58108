#include "core/plan/cuda/summation.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/plan/summation.h"

namespace tilepool {

void LimitRunsOnGpu(Kernel& kernel, GpuNest& nest) {
  const Launcher& launcher = kernel.launcher;
  // Of one cube's walk, and the partial sums of one tile that a merge then adds.
  double steps = 1;
  for (const int axis : nest.reduced)
    steps *= static_cast<double>(CeilDivide(launcher.size(axis), nest.block[axis]));
  steps = std::ceil(steps / static_cast<double>(launcher.splits()));
  const auto partials = static_cast<double>(std::max(launcher.splits(), launcher.sharers()));

  if (nest.staging) return;
  double repeats = 1;
  for (const int axis : nest.reduced) repeats *= nest.repeats[axis];
  const auto is_reduced = [&](int axis) { return axis >= kernel.result_rank; };
  const double threads = std::exp2(std::ranges::count_if(nest.thread_bits, is_reduced));
  BankLongRuns(kernel, std::max(steps * repeats, partials / threads));
}

}  // namespace tilepool
