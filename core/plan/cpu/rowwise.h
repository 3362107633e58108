// Plans the kernels that sweep along rows.

#ifndef CORE_PLAN_CPU_ROWWISE_H_
#define CORE_PLAN_CPU_ROWWISE_H_

#include <optional>

#include "core/plan/cpu/preference.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// Sets the kernel's nest, but for its loops, and returns the edges to prefer. Returns nothing if a
// row is too long for one step, or for so few rows.
std::optional<Preference> PreferRowwise(Kernel& kernel, Rowwise& rowwise, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_ROWWISE_H_
