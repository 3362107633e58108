// Where a GPU's kernel ends the runs of a long sum. core/plan/summation.h has the idea.

#ifndef CORE_PLAN_CUDA_SUMMATION_H_
#define CORE_PLAN_CUDA_SUMMATION_H_

#include "core/plan/kernel.h"

namespace tilepool {

// The kernel must have its launcher. Call it before anything is sized that holds its totals.
void LimitRunsOnGpu(Kernel& kernel, GpuNest& nest);

}  // namespace tilepool

#endif  // CORE_PLAN_CUDA_SUMMATION_H_
