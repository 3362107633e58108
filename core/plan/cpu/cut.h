// Cuts a kernel for a CPU.

#ifndef CORE_PLAN_CPU_CUT_H_
#define CORE_PLAN_CPU_CUT_H_

#include "absl/status/status.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// `given` has the stated levels, if any. With `uncut`, the request asked for none.
absl::Status CutForCpu(Kernel& kernel, const Partitioning& given, bool uncut, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_CUT_H_
