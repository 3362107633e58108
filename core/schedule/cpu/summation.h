// Where a CPU's kernel ends the runs of a long sum. core/schedule/summation.h has the idea.

#ifndef CORE_SCHEDULE_CPU_SUMMATION_H_
#define CORE_SCHEDULE_CPU_SUMMATION_H_

#include "core/schedule/cpu/preference.h"
#include "core/schedule/target.h"

namespace tilepool {

// `step` is the largest box of a step. Call it last: accumulators hold plain totals, whatever it
// decides.
void LimitRunsOnCpu(CpuSchedule& schedule, const Edges& step, const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_SUMMATION_H_
