// Sizes a pairwise kernel: its block, its planes and its stages.

#ifndef CORE_SCHEDULE_CUDA_PAIRWISE_H_
#define CORE_SCHEDULE_CUDA_PAIRWISE_H_

#include "absl/status/statusor.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/target.h"

namespace tilepool {

// `nest` has the slots' first bytes. This also finds the reduction's bounds. It declines a kernel
// of which not even the least block fits, and is FAILED_PRECONDITION for a stated leaf that cannot
// do it.
absl::StatusOr<Choice> ChoosePairwise(GpuSchedule& schedule, const Pairwise& pairwise, GpuNest nest,
                                      const Stated& stated, const Target& target, const Gpu& gpu);

// Returns the bytes of shared memory, which may be more than the device has if the request states
// the stages.
int64_t ChoosePairwiseStages(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_PAIRWISE_H_
