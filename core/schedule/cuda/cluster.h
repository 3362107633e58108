// Gives a product's cubes two multiprocessors each, which then share the loads of one operand.

#ifndef CORE_SCHEDULE_CUDA_CLUSTER_H_
#define CORE_SCHEDULE_CUDA_CLUSTER_H_

#include "core/schedule/cuda/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Both need the operands' deliveries.

// Changes the planner's own `cuts`, so that each cube has two blocks where that suits a cluster.
void PairBlocks(const GpuSchedule& schedule, const Gpu& gpu, Cuts& cuts);

// Makes each cube a cluster if it has just two blocks, and TMA delivers an operand that they share.
void ChooseCluster(GpuSchedule& schedule);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_CLUSTER_H_
