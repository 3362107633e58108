// Chooses how a contraction's operands are staged and multiplied: all that shapes its source.

#ifndef CORE_SCHEDULE_CPU_STAGING_H_
#define CORE_SCHEDULE_CPU_STAGING_H_

#include <cstdint>

#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// No step may be deeper than this.
inline constexpr int64_t kMostDepthWords = 1024;

// A step takes the inner axes of the depth whole, as far as they have so many points.
inline constexpr int64_t kMostWindow = 64;

// Sets the schedule's orders of axes and its main loop, which it returns.
Staging& ChooseStaging(CpuSchedule& schedule, const Contract& contract, const Stated& stated,
                       const Target& target);

// The result axes by role, in the schedule's order.
struct Groups {
  AxisOrder batches, rows, columns;
};
Groups GroupsOf(const CpuSchedule& schedule, const Staging& staging);

// The axes of the rows' segments, for steps that cover `whole`. It is empty if the rows had better
// be staged.
AxisOrder FindRowRun(const CpuSchedule& schedule, const Staging& staging, AxisSet whole);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_STAGING_H_
