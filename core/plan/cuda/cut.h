// Cuts a kernel for a GPU.

#ifndef CORE_PLAN_CUDA_CUT_H_
#define CORE_PLAN_CUDA_CUT_H_

#include "absl/status/status.h"
#include "core/plan/kernel.h"
#include "core/plan/setting.h"

namespace tilepool {

// `given` has the stated levels, if any. With `uncut`, the request asked for none.
absl::Status CutForGpu(Kernel& kernel, const Partitioning& given, bool uncut,
                       const Setting& setting);

}  // namespace tilepool

#endif  // CORE_PLAN_CUDA_CUT_H_
