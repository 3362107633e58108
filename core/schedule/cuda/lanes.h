// Chooses how wide the lines are of a kernel that evaluates its operands where they lie.

#ifndef CORE_SCHEDULE_CUDA_LANES_H_
#define CORE_SCHEDULE_CUDA_LANES_H_

#include <cstdint>

#include "core/schedule/cuda/tensor_map.h"

namespace tilepool {

inline constexpr int kLineBits = 128;
inline constexpr int kMostLanes = 16;

// Gives `nest`, which has its line axis, at most `most` lanes: as many as divide `edge`, if that is
// not 0, and keep the access `largest` aligned. Where it is not, narrower lines coalesce better.
void FitLanes(const GpuSchedule& schedule, TensorAccess largest, int64_t most, int64_t edge,
              GpuNest& nest);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_LANES_H_
