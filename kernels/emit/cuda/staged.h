// Writes the plan of a CUDA kernel whose operands go through stages: a contraction or attention.

#ifndef KERNELS_EMIT_CUDA_STAGED_H_
#define KERNELS_EMIT_CUDA_STAGED_H_

#include <string>

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

std::string EmitStaged(const GpuSchedule& schedule, const Reduction& reduction, const GpuNest& nest,
                       const GpuStaging& staging);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CUDA_STAGED_H_
