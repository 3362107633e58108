// The source of a map or a reduction whose operands a CPU evaluates where they lie.

#ifndef KERNELS_EMIT_CPU_IN_PLACE_H_
#define KERNELS_EMIT_CPU_IN_PLACE_H_

#include <string>

#include "core/schedule/cpu/schedule.h"

namespace tilepool {

std::string EmitInPlace(const CpuSchedule& schedule, const InPlace& loop, int lanes);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_IN_PLACE_H_
