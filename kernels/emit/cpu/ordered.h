// The source of the CPU's kernels whose terms have an order: scans, sorts and tallies.

#ifndef KERNELS_EMIT_CPU_ORDERED_H_
#define KERNELS_EMIT_CPU_ORDERED_H_

#include <string>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

std::string EmitScan(const CpuSchedule& schedule, const Scanning& loop, const Target& target);
std::string EmitOrder(const CpuSchedule& schedule, const Target& target);
std::string EmitTally(const CpuSchedule& schedule, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_ORDERED_H_
