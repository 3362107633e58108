// Plans the kernels that sweep along rows, on a GPU.

#ifndef CORE_SCHEDULE_CUDA_ROWWISE_H_
#define CORE_SCHEDULE_CUDA_ROWWISE_H_

#include <optional>

#include "core/schedule/cuda/choice.h"
#include "core/schedule/target.h"

namespace tilepool {

// Also chooses what the kernel holds. Nothing if rows are too long or too few for a cube each, or
// if the request says how the threads lie.
std::optional<Choice> ChooseRowwise(const GpuSchedule& schedule, const Rowwise& rowwise,
                                    GpuNest nest, const Partitioning& given, const Stated& stated,
                                    const Gpu& gpu);

// The shared memory through which its warps exchange their totals.
int64_t SharedBytesOf(const GpuSchedule& schedule, const Rowwise& rowwise, const GpuNest& nest);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_ROWWISE_H_
