// Plans the kernels that read their operands where they lie: maps, reductions and skinny products.

#ifndef CORE_PLAN_CPU_IN_PLACE_H_
#define CORE_PLAN_CPU_IN_PLACE_H_

#include "core/plan/cpu/preference.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// Sets the parts of the kernel's nest that do not depend on edges, and returns the edges to prefer.
Preference PreferInPlace(Kernel& kernel, const Constraints& constraints, const Target& target);

// Sets the nest's sizes, for steps of at most `step`.
void SizeInPlace(Kernel& kernel, const Edges& step);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_IN_PLACE_H_
