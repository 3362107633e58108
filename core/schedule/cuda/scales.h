// Takes a contraction's operands apart into codes, which tensor cores multiply as they are, and
// block scales, which multiply the sums of each group of them.

#ifndef CORE_SCHEDULE_CUDA_SCALES_H_
#define CORE_SCHEDULE_CUDA_SCALES_H_

#include <array>
#include <optional>

#include "core/schedule/cuda/choice.h"

namespace tilepool {

// The products of 8-bit floats that the language lets tensor cores sum.
inline constexpr int kMostGroup = 128;

// Each array has the rows', then the columns'.
struct BlockScales {
  int axis = 0;   // The reduced one that groups lie along,
  int group = 0;  // and their length: a power of two, from 32 to kMostGroup.
  std::array<NodeId, 2> codes = {};
  std::optional<std::array<NodeId, 2>> integers;  // The same, if both are converted from those.
  std::array<std::optional<NodeId>, 2> scales;    // At least one.
};

// Nothing unless all factors of each operand but one are the same throughout groups that start
// wherever the stated levels can start a share.
std::optional<BlockScales> FindBlockScales(GpuSchedule& schedule, std::array<NodeId, 2> operands,
                                           const Stated& stated);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_SCALES_H_
