// Plans scans.

#ifndef CORE_SCHEDULE_CPU_SCAN_H_
#define CORE_SCHEDULE_CPU_SCAN_H_

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Sets the parts of the schedule that do not depend on edges, and returns the edges to prefer.
Preference PreferScan(CpuSchedule& schedule, const Scan& scan, const Target& target);

// Sets the schedule's sizes, for steps of at most `step`.
void SizeScan(CpuSchedule& schedule, const Edges& step, const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_SCAN_H_
