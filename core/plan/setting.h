// What a kernel's cuts depend on besides the kernel.

#ifndef CORE_PLAN_SETTING_H_
#define CORE_PLAN_SETTING_H_

#include "absl/types/span.h"
#include "core/formula/tensor.h"
#include "core/plan/target.h"

namespace tilepool {

struct Setting {
  const Target& target;
  absl::Span<const PlannedTensor> tensors;  // The plan's.
  bool tf32 = false;                        // Whether the request allows it.
};

}  // namespace tilepool

#endif  // CORE_PLAN_SETTING_H_
