// Keeps the error of a long sum from growing with its length.
//
// Each add rounds, so a total that takes n terms in a **run**, one after another, can be off by n
// units in its last place. No main loop lets a run grow past a limit. Totals in registers are then
// banked (kernels/tile/long_sum.h). Totals that fill the registers, or lie in memory, are put aside
// after a **stretch** of steps, and the stretches are added in pairs.

#ifndef CORE_SCHEDULE_SUMMATION_H_
#define CORE_SCHEDULE_SUMMATION_H_

#include "core/schedule/schedule.h"

namespace tilepool {

// The longest run that a sum may have. A matrix product's is longer, as in any BLAS: it has no
// arithmetic to spare.
inline constexpr int kLongestRun = 64;
inline constexpr int kLongestProductRun = 256;

// Has the kernel's float sums banked, if each total would otherwise take `adds` terms in a run.
void BankLongRuns(Schedule& schedule, double adds, bool is_product);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_SUMMATION_H_
