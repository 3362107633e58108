// Shares out a kernel that evaluates its operands where they lie: a map, a reduction or a skinny
// contraction. It can honour any levels, since takers that are too few take their tiles in turn.

#ifndef CORE_PLAN_CUDA_IN_PLACE_H_
#define CORE_PLAN_CUDA_IN_PLACE_H_

#include "core/plan/cuda/choice.h"
#include "core/plan/target.h"

namespace tilepool {

// `nest` has the slots' first bytes. This also finds the reduction's bounds.
Choice ChooseInPlace(Kernel& kernel, GpuNest nest, const Partitioning& given, const Stated& stated,
                     const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_PLAN_CUDA_IN_PLACE_H_
