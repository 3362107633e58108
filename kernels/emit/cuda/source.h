// The source of a kernel for a GPU: the plan that kernels/tile/cuda/entry.h describes.

#ifndef KERNELS_EMIT_CUDA_SOURCE_H_
#define KERNELS_EMIT_CUDA_SOURCE_H_

#include <string>

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

std::string EmitForGpu(const GpuSchedule& schedule);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CUDA_SOURCE_H_
