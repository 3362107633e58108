// Shares out a kernel that evaluates its operands where they lie: a map, a reduction or a skinny
// contraction. It can honour any levels, since takers that are too few take their tiles in turn.

#ifndef CORE_SCHEDULE_CUDA_IN_PLACE_H_
#define CORE_SCHEDULE_CUDA_IN_PLACE_H_

#include "core/schedule/cuda/choice.h"
#include "core/schedule/target.h"

namespace tilepool {

// `nest` has the slots' first bytes. This also finds the reduction's bounds.
Choice ChooseInPlace(GpuSchedule& schedule, GpuNest nest, const Partitioning& given,
                     const Stated& stated, const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_IN_PLACE_H_
