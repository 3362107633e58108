// Plans pairwise kernels. Their nest's line axis is that of the scores: a row axis for the main
// loop that stages, and the last key axis for the one that decodes.

#ifndef CORE_SCHEDULE_CPU_PAIRWISE_H_
#define CORE_SCHEDULE_CPU_PAIRWISE_H_

#include "absl/status/statusor.h"
#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Sets the parts of the schedule that do not depend on edges, and returns the edges to prefer.
// Declines if a dot is too long, the rows are too few, or a stated leaf does not fit.
absl::StatusOr<Preference> PreferPairwise(CpuSchedule& schedule, const Pairwise& pairwise,
                                          const Stated& stated, const Target& target);

// Sets the schedule's sizes, for steps of at most `step`.
void SizePairwise(CpuSchedule& schedule, const Scoring& blocks, const Edges& step,
                  const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_PAIRWISE_H_
