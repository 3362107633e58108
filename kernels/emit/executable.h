// From a plan to what a device runs.

#ifndef KERNELS_EMIT_EXECUTABLE_H_
#define KERNELS_EMIT_EXECUTABLE_H_

#include "core/executable/executable.h"
#include "core/plan/plan.h"
#include "core/schedule/target.h"

namespace tilepool {

// `target` is the one that the plan was made for.
Executable MakeExecutable(const Plan& plan, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_EXECUTABLE_H_
