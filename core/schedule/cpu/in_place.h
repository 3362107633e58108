// Plans the kernels that read their operands where they lie: maps, reductions and skinny products.

#ifndef CORE_SCHEDULE_CPU_IN_PLACE_H_
#define CORE_SCHEDULE_CPU_IN_PLACE_H_

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Sets the parts of the schedule that do not depend on edges, and returns the edges to prefer.
Preference PreferInPlace(CpuSchedule& schedule, const Stated& stated, const Target& target);

// Sets the schedule's sizes, for steps of at most `step`.
void SizeInPlace(CpuSchedule& schedule, const Edges& step);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_IN_PLACE_H_
