// Chooses how a kernel is cut.

#ifndef CORE_PLAN_CUT_H_
#define CORE_PLAN_CUT_H_

#include "absl/status/status.h"
#include "core/plan/kernel.h"
#include "core/plan/setting.h"

namespace tilepool {

inline constexpr int kMostLevels = 16;

// Gives the kernel its launcher and its nest. `stated` may be null; if it is not, its edges are
// kept, and the levels that it leaves out are filled in.
absl::Status Cut(Kernel& kernel, const Cuts* stated, const Setting& setting);

}  // namespace tilepool

#endif  // CORE_PLAN_CUT_H_
