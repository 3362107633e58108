// The source of an attention kernel for a CPU.

#ifndef KERNELS_EMIT_CPU_ATTENTION_H_
#define KERNELS_EMIT_CPU_ATTENTION_H_

#include <string>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

std::string EmitAttention(const CpuSchedule& schedule, const Attending& blocks,
                          const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_ATTENTION_H_
