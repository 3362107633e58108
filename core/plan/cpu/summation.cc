#include "core/plan/cpu/summation.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/plan/cpu/attention.h"
#include "core/plan/summation.h"

namespace tilepool {
namespace {

constexpr int64_t kStretchAdds = 64;  // To a slab.

// How many terms a total in a register may take in one step. This shapes the kernel's source, so
// where any extent is dynamic it does not look at the step, whose edges follow that extent.
double AddsInStep(const Kernel& kernel, const Edges& step, int lanes) {
  const Nest& nest = kernel.nest;
  const bool all_static = std::ranges::none_of(kernel.graph.axes(), &GraphAxis::is_dynamic);
  double adds = 1;
  for (const int axis : nest.reduced) {
    const GraphAxis& about = kernel.graph.axes()[axis];
    if (about.is_unbounded()) return HUGE_VAL;
    const int totals = axis == nest.line_axis ? lanes * (nest.peels ? nest.block[axis] : 1) : 1;
    adds *= static_cast<double>(CeilDivide(all_static ? step[axis] : about.typical(), totals));
  }
  return adds;
}

// How many steps add to one slab, at most.
int64_t StepsPerSlab(const Kernel& kernel) {
  Edges box = ExtentsOf(kernel);
  int64_t steps = 1;
  for (const Loop& loop : kernel.nest.loops) {
    const int64_t count = CeilDivide(std::exchange(box[loop.axis], loop.edge), loop.edge);
    if (loop.axis >= kernel.result_rank) steps = SaturatingMultiply(steps, count);
  }
  return steps;
}

}  // namespace

void LimitRunsOnCpu(Kernel& kernel, const Edges& step, const Target& target) {
  Nest& nest = kernel.nest;
  // A staged step is short by itself, to fit the cache.
  if (!nest.staging && !kernel.attention) BankLongRuns(kernel, AddsInStep(kernel, step, target.lanes));
  if (!kernel.reduction || !IsFloatSum(*kernel.reduction)) return;

  int64_t stretch = kStretchAdds;
  if (kernel.attention) {
    // Its steps add to the slab after each few keys.
    const AttentionBlocks blocks = AttentionBlocks::Of(kernel, target);
    const auto keys = static_cast<int64_t>(VolumeOf(step, blocks.keys));
    const int64_t at_once = std::min<int64_t>(blocks.run, step[blocks.keys.back()]);
    stretch = CeilDivide(stretch, CeilDivide(keys, at_once));
  }
  const int64_t stretches = CeilDivide(StepsPerSlab(kernel), stretch);
  if (stretches == 1) return;
  nest.stretch = stretch;
  nest.spare_slabs = std::bit_width(static_cast<uint64_t>(stretches)) - 1;
}

}  // namespace tilepool
