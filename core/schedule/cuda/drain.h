// Chooses how a staged kernel's results leave.

#ifndef CORE_SCHEDULE_CUDA_DRAIN_H_
#define CORE_SCHEDULE_CUDA_DRAIN_H_

#include "core/schedule/cuda/schedule.h"
#include "core/schedule/stated.h"
#include "core/schedule/target.h"

namespace tilepool {

// Whether TMA may move the kernel's operands and results, as far as its leaf and the request go.
bool UsesTma(const Stated& stated, const GpuStaging& staging);

// Has TMA store the result, if it can. That takes twice the room of DrainBytesOf.
void TryStoringByTma(GpuSchedule& schedule);

// Says how the results that TMA does not store are drained, and how a split's are merged.
void ChooseDrain(GpuSchedule& schedule, const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_DRAIN_H_
