// Where a CPU's kernel ends the runs of a long sum. core/plan/summation.h has the idea.

#ifndef CORE_PLAN_CPU_SUMMATION_H_
#define CORE_PLAN_CPU_SUMMATION_H_

#include "core/plan/cpu/preference.h"
#include "core/plan/target.h"

namespace tilepool {

// `step` is the largest box of a step. Call it last: slabs hold plain totals, whatever it decides.
void LimitRunsOnCpu(Kernel& kernel, const Edges& step, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_SUMMATION_H_
