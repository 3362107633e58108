// The source of a kernel for a CPU: the plan that kernels/tile/cpu/entry.h describes.

#ifndef KERNELS_EMIT_CPU_SOURCE_H_
#define KERNELS_EMIT_CPU_SOURCE_H_

#include <string>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// It holds no edge, so one compiled kernel serves many partitionings.
std::string EmitForCpu(const CpuSchedule& schedule, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_SOURCE_H_
