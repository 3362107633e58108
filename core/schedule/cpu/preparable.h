// Finds the staged operands that are worth keeping from one request to the next.

#ifndef CORE_SCHEDULE_CPU_PREPARABLE_H_
#define CORE_SCHEDULE_CPU_PREPARABLE_H_

#include <optional>

#include "core/executable/cpu_steps.h"
#include "core/schedule/cpu/schedule.h"

namespace tilepool {

// Nothing if the columns depend on more than one tensor, or would take much more room than it does.
std::optional<CpuSteps::Preparable> FindPreparable(const CpuSchedule& schedule,
                                                   const Staging& staging);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_PREPARABLE_H_
