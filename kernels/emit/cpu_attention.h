// The source of an attention kernel for a CPU.

#ifndef KERNELS_EMIT_CPU_ATTENTION_H_
#define KERNELS_EMIT_CPU_ATTENTION_H_

#include <string>

#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

std::string EmitAttentionForCpu(const Kernel& kernel, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_ATTENTION_H_
