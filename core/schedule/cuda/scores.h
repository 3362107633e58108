// Makes a pairwise kernel's scores and its mask cheap for a GPU, which evaluates them one at a
// time.

#ifndef CORE_SCHEDULE_CUDA_SCORES_H_
#define CORE_SCHEDULE_CUDA_SCORES_H_

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

// Gives `staging` its form of the score, and tells it what holds of that and of the mask. The
// schedule must have its bounds.
void PrepareScores(GpuSchedule& schedule, const Pairwise& pairwise, GpuStaging& staging);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_SCORES_H_
