// The source of an attention kernel for a CPU.

#ifndef kernelS_EMIT_CPU_ATTENTION_H_
#define kernelS_EMIT_CPU_ATTENTION_H_

#include <string>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

std::string EmitAttention(const CpuSchedule& schedule, const Attending& blocks,
                          const Target& target);

}  // namespace tilepool

#endif  // kernelS_EMIT_CPU_ATTENTION_H_
