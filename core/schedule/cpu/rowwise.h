// Plans the kernels that sweep along rows.

#ifndef CORE_SCHEDULE_CPU_ROWWISE_H_
#define CORE_SCHEDULE_CPU_ROWWISE_H_

#include <optional>

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Sets the schedule, but for its loops, and returns the edges to prefer. Returns nothing if a
// row is too long for one step, or for so few rows.
std::optional<Preference> PreferRowwise(CpuSchedule& schedule, const Rowwise& rowwise,
                                        const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_ROWWISE_H_
