// Plans the contractions that copy their operands into packed panels.

#ifndef CORE_PLAN_CPU_STAGED_H_
#define CORE_PLAN_CPU_STAGED_H_

#include <optional>

#include "core/plan/cpu/preference.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// If the kernel is a contraction with enough reuse to pay for staging, sets the parts of its nest
// that do not depend on edges, and returns the edges to prefer. It may swap rows and columns.
std::optional<Preference> PreferStaged(Kernel& kernel, const Constraints& constraints,
                                       const Target& target);

// Sets the nest's sizes, for steps of at most `step`.
void SizeStaged(Kernel& kernel, const Edges& step, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_STAGED_H_
