// The source of a kernel for a GPU: the plan that kernels/tile/cuda/entry.h describes.

#ifndef KERNELS_EMIT_CUDA_H_
#define KERNELS_EMIT_CUDA_H_

#include <string>

#include "core/plan/kernel.h"

namespace tilepool {

std::string EmitForGpu(const Kernel& kernel, const GpuNest& nest);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CUDA_H_
