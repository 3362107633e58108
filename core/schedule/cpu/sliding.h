// Plans the reductions that slide a small window over an image, and reuse too little of it for a
// matrix product: depthwise and grouped convolutions, filters and pooling.

#ifndef CORE_SCHEDULE_CPU_SLIDING_H_
#define CORE_SCHEDULE_CPU_SLIDING_H_

#include <optional>

#include "core/schedule/cpu/preference.h"
#include "core/schedule/target.h"

namespace tilepool {

// Nothing if the kernel is not one of those, or if the stated levels cut its window.
std::optional<Preference> PreferSliding(CpuSchedule& schedule, const Stated& stated,
                                        const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_SLIDING_H_
