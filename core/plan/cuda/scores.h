// Makes attention's scores and its mask cheap for a GPU, which evaluates them one at a time.

#ifndef CORE_PLAN_CUDA_SCORES_H_
#define CORE_PLAN_CUDA_SCORES_H_

#include "core/plan/kernel.h"

namespace tilepool {

// Rewrites the score, and tells `staging` what holds of it and of the mask. The reduction must have
// its bounds.
void PrepareScores(Graph& graph, Attention& attention, const Reduction& reduction,
                   GpuStaging& staging);

}  // namespace tilepool

#endif  // CORE_PLAN_CUDA_SCORES_H_
