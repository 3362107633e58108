// Chooses how a staged contraction's operands reach their stages and its results their tensor, and
// lays out shared memory.

#ifndef CORE_PLAN_CUDA_DELIVERY_H_
#define CORE_PLAN_CUDA_DELIVERY_H_

#include "core/plan/cuda/choice.h"
#include "core/plan/target.h"

namespace tilepool {

// The nest must know its aligned and even axes. Gives `launch` its tensor maps, and returns the
// bytes of shared memory, which may be more than the device has if the request states the stages.
int64_t ChooseDeliveries(const Kernel& kernel, const Stated& stated, const Gpu& gpu, GpuNest& nest,
                         GpuStaging& staging, GpuLaunch& launch);

}  // namespace tilepool

#endif  // CORE_PLAN_CUDA_DELIVERY_H_
