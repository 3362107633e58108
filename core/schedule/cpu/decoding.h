// Plans a skinny product that decodes quantised weights in registers, as they stream past.

#ifndef CORE_SCHEDULE_CPU_DECODING_H_
#define CORE_SCHEDULE_CPU_DECODING_H_

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// For a reduction in place whose line axis is chosen. If it is such a product, this regroups its
// term, sets the loop's decoding, register block and prefetches, and returns true.
bool ChooseDecoding(CpuSchedule& schedule, const Reduction& reduction, InPlace& loop,
                    const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_DECODING_H_
