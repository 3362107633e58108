// Plans a skinny product that decodes quantised weights in registers, as they stream past.

#ifndef CORE_PLAN_CPU_DECODING_H_
#define CORE_PLAN_CPU_DECODING_H_

#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// For a reduction in place whose line axis is chosen. If it is such a product, this regroups its
// term, sets the nest's decoding, register block and prefetches, and returns true.
bool ChooseDecoding(Kernel& kernel, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_DECODING_H_
