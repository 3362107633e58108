// Chooses how a contraction's operands are staged and multiplied: all that shapes its source.

#ifndef CORE_PLAN_CPU_STAGING_H_
#define CORE_PLAN_CPU_STAGING_H_

#include <cstdint>

#include "core/plan/cpu/preference.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// No step may be deeper than this.
inline constexpr int64_t kMostDepthWords = 1024;

// A step takes the inner axes of the depth whole, as far as they have so many points.
inline constexpr int64_t kMostWindow = 64;

// Sets the nest's staging and its orders of axes. It may swap the contraction's rows and columns.
void ChooseStaging(Kernel& kernel, const Constraints& constraints, const Target& target);

// The rest are for a kernel whose staging is chosen.

// The result axes by role, in the nest's order.
struct Groups {
  AxisOrder batches, rows, columns;
};
Groups GroupsOf(const Kernel& kernel);

// The axes of the rows' segments, for steps that cover `whole`. It is empty if the rows had better
// be staged.
AxisOrder FindRowRun(const Kernel& kernel, AxisSet whole);

// How many of the leaf's operands make a word.
int PerWord(const Kernel& kernel);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_STAGING_H_
