// The source of a rowwise kernel for a CPU.

#ifndef KERNELS_EMIT_CPU_ROWWISE_H_
#define KERNELS_EMIT_CPU_ROWWISE_H_

#include <string>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

std::string EmitRowwise(const CpuSchedule& schedule, const Sweeping& sweeping,
                        const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_ROWWISE_H_
