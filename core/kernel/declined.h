// What a target says of a fused kernel that it cannot run, or would run better in parts.
#ifndef CORE_KERNEL_DECLINED_H_
#define CORE_KERNEL_DECLINED_H_

#include <string_view>

#include "absl/status/status.h"

namespace tilepool {

// `reason` is for the plan's notes. The pass that asked then does without the fusion.
inline absl::Status Declined(std::string_view reason) { return absl::UnimplementedError(reason); }

inline bool IsDeclined(const absl::Status& status) { return absl::IsUnimplemented(status); }

}  // namespace tilepool

#endif  // CORE_KERNEL_DECLINED_H_
