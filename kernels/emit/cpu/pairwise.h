// The source of a pairwise kernel for a CPU.

#ifndef KERNELS_EMIT_CPU_PAIRWISE_H_
#define KERNELS_EMIT_CPU_PAIRWISE_H_

#include <string>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

std::string EmitPairwise(const CpuSchedule& schedule, const Scoring& blocks, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_PAIRWISE_H_
