// The source of a map that a CPU stages through transposes.

#ifndef KERNELS_EMIT_CPU_TRANSPOSED_H_
#define KERNELS_EMIT_CPU_TRANSPOSED_H_

#include <string>

#include "core/schedule/cpu/schedule.h"

namespace tilepool {

std::string EmitTransposed(const CpuSchedule& schedule, const Transposing& transposing, int lanes);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_TRANSPOSED_H_
