// Cuts a kernel for a GPU.

#ifndef CORE_SCHEDULE_CUDA_CUT_H_
#define CORE_SCHEDULE_CUDA_CUT_H_

#include "absl/status/status.h"
#include "core/schedule/cuda/schedule.h"
#include "core/schedule/setting.h"

namespace tilepool {

// `given` has the stated levels, if any. With `uncut`, the request asked for none.
absl::Status CutForGpu(GpuSchedule& schedule, const Partitioning& given, bool uncut,
                       const Setting& setting);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_CUT_H_
