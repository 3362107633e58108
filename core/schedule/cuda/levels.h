// Joins the levels that a request states and those that the planner chose into the ones that a plan
// reports.

#ifndef CORE_SCHEDULE_CUDA_LEVELS_H_
#define CORE_SCHEDULE_CUDA_LEVELS_H_

#include "core/schedule/cuda/choice.h"
#include "core/schedule/target.h"

namespace tilepool {

// No stated edge changes. A chosen one is left out where the rules of a partitioning forbid it.
Cuts JoinLevels(const GpuSchedule& schedule, const Partitioning& given, const Stated& stated,
                const Choice& choice, const Gpu& gpu);

// Makes the options of the walks say what the nest does.
void ReportDelivery(const GpuNest& nest, Cuts& cuts);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_LEVELS_H_
