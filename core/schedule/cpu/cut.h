// Cuts a kernel for a CPU.

#ifndef CORE_SCHEDULE_CPU_CUT_H_
#define CORE_SCHEDULE_CPU_CUT_H_

#include "absl/status/status.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// `given` has the stated levels, if any. With `uncut`, the request asked for none.
absl::Status CutForCpu(CpuSchedule& schedule, const Partitioning& given, bool uncut,
                       const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_CUT_H_
