// Describes a load or a store to TMA, where it has the form that TMA needs.

#ifndef CORE_SCHEDULE_CUDA_TENSOR_MAP_H_
#define CORE_SCHEDULE_CUDA_TENSOR_MAP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

struct TensorAccess {
  int slot;
  Dtype dtype;
  NodeId position;
};

// Whether `position` is a constant plus a stride for each axis.
bool IsLinear(const Graph& graph, NodeId position);

// For boxes with the edges `box`, whose axes lie in shared memory in `order`, innermost first. The
// position must be linear, and within the driver's limits.
// `first_byte` is how far the slot's address is from an aligned one.
std::optional<TensorMap> MakeTensorMap(const GpuSchedule& schedule, TensorAccess access,
                                       int64_t first_byte, AxisOrder order,
                                       const std::vector<int64_t>& box);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_TENSOR_MAP_H_
