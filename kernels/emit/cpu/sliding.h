// The source of a kernel that slides a window over staged patches.

#ifndef KERNELS_EMIT_CPU_SLIDING_H_
#define KERNELS_EMIT_CPU_SLIDING_H_

#include <string>

#include "core/schedule/cpu/schedule.h"

namespace tilepool {

std::string EmitSliding(const CpuSchedule& schedule, const Sliding& sliding, int lanes);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_SLIDING_H_
