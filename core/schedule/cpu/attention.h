// Plans attention kernels. Their nest's line axis is that of the scores: a row axis for the main
// loop that stages, and the last key axis for the one that decodes.

#ifndef CORE_SCHEDULE_CPU_ATTENTION_H_
#define CORE_SCHEDULE_CPU_ATTENTION_H_

#include "absl/status/statusor.h"
#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Sets the parts of the schedule that do not depend on edges, and returns the edges to prefer.
// Declines if the dot product is too long, or a stated leaf does not fit.
absl::StatusOr<Preference> PreferAttention(CpuSchedule& schedule, const Attention& attention,
                                           const Stated& stated, const Target& target);

// Sets the schedule's sizes, for steps of at most `step`.
void SizeAttention(CpuSchedule& schedule, const Attending& blocks, const Edges& step,
                   const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_ATTENTION_H_
