// Plans the kernels of the order family.

#ifndef CORE_SCHEDULE_CPU_ORDER_H_
#define CORE_SCHEDULE_CPU_ORDER_H_

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Each sets the parts of the schedule that do not depend on edges, and returns the edges to prefer.
Preference PreferOrder(CpuSchedule& schedule, const Order& order, const Target& target);
Preference PreferTally(CpuSchedule& schedule, const Tally& tally, const Target& target);

// Sets the schedule's sizes, for steps of at most `step`.
void SizeOrder(CpuSchedule& schedule, const Edges& step);

// How many entries' room a shortlist takes, to find so many `ranks` among so many `terms`.
int64_t ShortlistRoom(int64_t ranks, int64_t terms);
// About how many nanoseconds it takes over those that it does not turn away.
double ShortlistTime(double ranks, double terms);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_ORDER_H_
