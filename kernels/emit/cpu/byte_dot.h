// Writes the function that gives a kernel's next ByteDot: see kernels/tile/cpu/byte_dots.h.

#ifndef KERNELS_EMIT_CPU_BYTE_DOT_H_
#define KERNELS_EMIT_CPU_BYTE_DOT_H_

#include "core/schedule/cpu/schedule.h"
#include "kernels/emit/writers/plan_writer.h"

namespace tilepool {

void AddByteDot(const CpuSchedule& schedule, const ByteDot& dot, int lanes, PlanWriter& plan);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_BYTE_DOT_H_
