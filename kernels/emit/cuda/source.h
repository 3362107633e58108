// The source of a kernel for a GPU: the plan that kernels/tile/cuda/entry.h describes.

#ifndef kernelS_EMIT_CUDA_SOURCE_H_
#define kernelS_EMIT_CUDA_SOURCE_H_

#include <string>

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

std::string EmitForGpu(const GpuSchedule& schedule);

}  // namespace tilepool

#endif  // kernelS_EMIT_CUDA_SOURCE_H_
