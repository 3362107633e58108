#include "core/schedule/cpu/summation.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/schedule/summation.h"

namespace tilepool {
namespace {

// How many terms a total in a register may take in one step, if `line_points` terms along
// the line axis each go to a total of their own. This shapes the kernel's source, so
// where any extent is dynamic it does not look at the step, whose edges follow that extent.
double AddsInStep(const CpuSchedule& schedule, const Edges& step, int64_t line_points) {
  const bool all_static = std::ranges::none_of(schedule.graph.axes(), &GraphAxis::is_dynamic);
  double adds = 1;
  for (const int axis : schedule.reduced) {
    const GraphAxis& about = schedule.graph.axes()[axis];
    if (about.is_unbounded()) return HUGE_VAL;
    const int64_t totals = axis == schedule.line_axis ? line_points : 1;
    adds *= static_cast<double>(CeilDivide(all_static ? step[axis] : about.typical(), totals));
  }
  return adds;
}

// How many steps add to one accumulator, at most.
int64_t StepsPerAccumulator(const CpuSchedule& schedule) {
  Edges box = ExtentsOf(*schedule.kernel);
  int64_t steps = 1;
  for (const Loop& loop : schedule.loops) {
    const int64_t count = CeilDivide(std::exchange(box[loop.axis], loop.edge), loop.edge);
    if (loop.axis >= schedule.kernel->result_rank) steps = SaturatingMultiply(steps, count);
  }
  return steps;
}

}  // namespace

void LimitRunsOnCpu(CpuSchedule& schedule, const Edges& step, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  // A staged step is short by itself, to fit the cache.
  const auto bank = [&](int64_t lines) {
    const double adds = AddsInStep(schedule, step, target.lanes * (schedule.peels ? lines : 1));
    BankLongRuns(schedule, adds, kernel.Is<Contract>() || schedule.decoder() != nullptr);
  };
  if (const auto* sweeping = std::get_if<Sweeping>(&schedule.main_loop)) bank(sweeping->lines);
  if (kernel.reduction() == nullptr || !kernel.reduction()->Rounds()) return;
  if (const auto* in_place = std::get_if<InPlace>(&schedule.main_loop))
    bank(in_place->block[schedule.line_axis]);

  int64_t stretch = kLongestRun;
  if (const auto* blocks = std::get_if<Scoring>(&schedule.main_loop)) {
    // Its steps add to the accumulator after each few keys.
    const auto keys = static_cast<int64_t>(VolumeOf(step, blocks->keys));
    const int64_t at_once = std::min<int64_t>(blocks->run, step[blocks->keys.back()]);
    stretch = CeilDivide(stretch, CeilDivide(keys, at_once));
  }
  const int64_t stretches = CeilDivide(StepsPerAccumulator(schedule), stretch);
  if (stretches == 1) return;
  schedule.stretch = stretch;
  schedule.spare_accumulators = std::bit_width(static_cast<uint64_t>(stretches)) - 1;
}

}  // namespace tilepool
