// Plans the maps that read a tensor across the lines that they write.

#ifndef CORE_PLAN_CPU_TRANSPOSING_H_
#define CORE_PLAN_CPU_TRANSPOSING_H_

#include <optional>

#include "core/plan/cpu/preference.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// If the kernel is such a map, with long enough runs in both tensors to pay for a stage, sets its
// nest and returns the edges to prefer.
std::optional<Preference> PreferTransposing(Kernel& kernel, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_TRANSPOSING_H_
