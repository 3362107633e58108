// Plans the maps that read a tensor across the lines that they write.

#ifndef CORE_SCHEDULE_CPU_TRANSPOSING_H_
#define CORE_SCHEDULE_CPU_TRANSPOSING_H_

#include <optional>

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// If the kernel is such a map, with long enough runs in both tensors to pay for a stage, sets its
// schedule and returns the edges to prefer.
std::optional<Preference> PreferTransposing(CpuSchedule& schedule, const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_TRANSPOSING_H_
