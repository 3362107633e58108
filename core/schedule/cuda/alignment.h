// What is known of the addresses of lines. A GPU's wide accesses must be aligned.

#ifndef CORE_SCHEDULE_CUDA_ALIGNMENT_H_
#define CORE_SCHEDULE_CUDA_ALIGNMENT_H_

#include <vector>

#include "core/schedule/cuda/schedule.h"

namespace tilepool {

class Alignment {
 public:
  // For lines along `axis`, with the nest's lanes, chain and aligned axes.
  Alignment(const GpuSchedule& schedule, const GpuNest& nest, int axis);

  // The power of two, at most the lanes, that a line's address is a multiple of, in elements. What
  // rests on a dynamic size gets all or nothing, so that few kernels serve all sizes.
  [[nodiscard]] int MultipleOf(int slot, Dtype dtype, NodeId position) const;

 private:
  const Kernel& kernel_;
  const Graph& graph_;
  const GpuNest& nest_;
  std::vector<int> zero_bits_;  // Of each node's first lane.
};

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_ALIGNMENT_H_
