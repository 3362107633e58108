// Counts a GPU launch's work, and finds what the kernel's source may assume of it.

#ifndef CORE_SCHEDULE_CUDA_GEOMETRY_H_
#define CORE_SCHEDULE_CUDA_GEOMETRY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/schedule/cuda/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// The kernel must have its launcher, for all of these.

// Sets the nest's aligned, whole-line and even axes.
void FindEvenAxes(const GpuSchedule& schedule, GpuNest& nest);

// Gives the kernel its tiling, passes, scratch and cost. Refuses too many `shared_bytes`.
// A kernel with no `reduction` gets no carry, so each of its slices has all the steps.
absl::Status CountWork(GpuSchedule& schedule, int64_t shared_bytes, const Target& target,
                       const Gpu& gpu);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_GEOMETRY_H_
