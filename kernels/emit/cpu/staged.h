// The source of a contraction that a CPU stages.

#ifndef KERNELS_EMIT_CPU_STAGED_H_
#define KERNELS_EMIT_CPU_STAGED_H_

#include <string>

#include "core/schedule/cpu/schedule.h"

namespace tilepool {

std::string EmitStaged(const CpuSchedule& schedule, const Staging& staging, int lanes);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_STAGED_H_
