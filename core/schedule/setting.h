// What a kernel's cuts depend on besides the kernel.

#ifndef CORE_SCHEDULE_SETTING_H_
#define CORE_SCHEDULE_SETTING_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/ir/tensor.h"
#include "core/schedule/target.h"

namespace tilepool {

inline constexpr int kMostLevels = 16;  // In a partitioning.

struct Setting {
  const Target& target;
  absl::Span<const PlannedTensor> tensors;  // The plan's.
  bool tf32 = false;                        // Whether the request allows it.
};

// What a target says of a rowwise or attention kernel that it cannot run, or would run better in
// parts. The planner then splits the statement.
inline absl::Status Declined() { return absl::UnimplementedError("the target declines a kernel"); }

}  // namespace tilepool

#endif  // CORE_SCHEDULE_SETTING_H_
