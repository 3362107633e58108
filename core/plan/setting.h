// What a kernel's cuts depend on besides the kernel.

#ifndef CORE_PLAN_SETTING_H_
#define CORE_PLAN_SETTING_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/formula/tensor.h"
#include "core/plan/target.h"

namespace tilepool {

struct Setting {
  const Target& target;
  absl::Span<const PlannedTensor> tensors;  // The plan's.
  bool tf32 = false;                        // Whether the request allows it.
};

// What a target says of a rowwise or attention kernel that it cannot run, or would run better in
// parts. The planner then splits the statement.
inline absl::Status Declined() { return absl::UnimplementedError("the target declines a kernel"); }

}  // namespace tilepool

#endif  // CORE_PLAN_SETTING_H_
