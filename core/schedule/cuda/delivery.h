// Chooses how operands reach their stages, and lays out a contraction's shared memory.

#ifndef CORE_SCHEDULE_CUDA_DELIVERY_H_
#define CORE_SCHEDULE_CUDA_DELIVERY_H_

#include "core/schedule/cuda/choice.h"
#include "core/schedule/target.h"

namespace tilepool {

// The nest must know its aligned and even axes. Gives `launch` the operands' tensor maps.
void ChooseDeliveries(const GpuSchedule& schedule, const Stated& stated, const Gpu& gpu,
                      const GpuNest& nest, GpuStaging& staging, GpuLaunch& launch);

// For a contraction that has its deliveries. Returns the bytes of shared memory, which may be more
// than the device has if the request states the stages.
int64_t ChooseStages(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu);

// For a kernel with four fillers, once its operands have their deliveries.
RegisterSplit SplitRegisters(const GpuStaging& staging);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_DELIVERY_H_
