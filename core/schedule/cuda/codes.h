// Finds the operands that are 4-bit codes with scales, in the forms that a GPU decodes quickly.

#ifndef CORE_SCHEDULE_CUDA_CODES_H_
#define CORE_SCHEDULE_CUDA_CODES_H_

#include <optional>

#include "core/schedule/cuda/schedule.h"
#include "core/schedule/stated.h"

namespace tilepool {

// `weights` as codes that lie along `axis`, for tensor cores that take the 16-bit type `dtype`.
// They must come in whole pieces that start on bytes, in every share that `stated` allows.
std::optional<CodedLoad> AsCodedLoad(GpuSchedule& schedule, NodeId weights, int axis, Dtype dtype,
                                     const Stated& stated);

// Of an operand that a block-scaled instruction takes: how many codes share a scale, which is a
// load. It is 0 for any other.
int ScaleGroupOf(const Graph& graph, const CodedLoad& coded);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_CODES_H_
