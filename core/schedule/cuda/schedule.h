// How a GPU goes about a kernel.

#ifndef CORE_SCHEDULE_CUDA_SCHEDULE_H_
#define CORE_SCHEDULE_CUDA_SCHEDULE_H_

#include "core/executable/gpu_launch.h"
#include "core/executable/tiling.h"
#include "core/schedule/cuda/nest.h"
#include "core/schedule/schedule.h"

namespace tilepool {

struct GpuSchedule : Schedule {
  using Schedule::Schedule;

  GpuNest nest;
  Tiling tiling;
  GpuLaunch launch;
};

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_SCHEDULE_H_
