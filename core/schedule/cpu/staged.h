// Plans the contractions that copy their operands into packed panels.

#ifndef CORE_SCHEDULE_CPU_STAGED_H_
#define CORE_SCHEDULE_CPU_STAGED_H_

#include <optional>

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// If the product has enough reuse to pay for staging, sets the parts of its schedule
// that do not depend on edges, and returns the edges to prefer.
std::optional<Preference> PreferStaged(CpuSchedule& schedule, const Contract& contract,
                                       const Stated& stated, const Target& target);

// Sets the schedule's sizes, for steps of at most `step`.
void SizeStaged(CpuSchedule& schedule, Staging& staging, const Edges& step, const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_STAGED_H_
