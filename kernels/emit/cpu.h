// The source of a kernel for a CPU: the plan that kernels/tile/cpu/entry.h describes.

#ifndef KERNELS_EMIT_CPU_H_
#define KERNELS_EMIT_CPU_H_

#include <string>

#include "core/plan/kernel.h"

namespace tilepool {

// It holds no edge, so one compiled kernel serves many partitionings.
std::string EmitForCpu(const Kernel& kernel, int lanes);

}  // namespace tilepool

#endif  // KERNELS_EMIT_CPU_H_
