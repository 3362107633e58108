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

// Whether a block ends on `axis` only where its share does, or the tensor. TMA clips a box to its
// tensor, and not to the cube's share.
bool EndsOnlyAtExtent(const GpuSchedule& schedule, int axis);

// For boxes with `edges`, whose rows lie along `inner`, of which they may span only the last axis,
// and follow each other along `outer`. The position must be linear, and within the driver's limits.
std::optional<TensorMap> MapOf(const GpuSchedule& schedule, TensorAccess access,
                               const std::vector<int64_t>& edges, const AxisOrder& inner,
                               const AxisOrder& outer);

// Returns its number among the launch's, or -1 if there is none.
int AddMap(std::optional<TensorMap> map, GpuLaunch& launch);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_TENSOR_MAP_H_
