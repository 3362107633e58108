// Where a GPU's kernel ends the runs of a long sum. core/schedule/summation.h has the idea.

#ifndef CORE_SCHEDULE_CUDA_SUMMATION_H_
#define CORE_SCHEDULE_CUDA_SUMMATION_H_

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

// The kernel must have its launcher. Call it before anything is sized that holds its totals.
void LimitRunsOnGpu(GpuSchedule& schedule, GpuNest& nest);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_SUMMATION_H_
