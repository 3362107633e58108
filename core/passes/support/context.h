// What a pass may ask of the planner.
#ifndef CORE_PASSES_SUPPORT_CONTEXT_H_
#define CORE_PASSES_SUPPORT_CONTEXT_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/ir/program.h"

namespace tilepool {

// What the target makes of a statement that is one kernel.
struct Estimate {
  double seconds = 0;
  bool may_fault = false;  // An index could be out of range.
};

struct PassContext {
  // A pass that does much for each statement asks this for each, and stops with its error.
  absl::FunctionRef<absl::Status()> still_wanted;
  // Schedules a statement that is one kernel. The target may answer Declined(). Passes know nothing
  // else of it. Answers are remembered, so asking costs little.
  absl::FunctionRef<absl::StatusOr<Estimate>(const Statement&)> estimate;
  absl::Span<const Input> inputs;  // The request's.
  int64_t block_bytes = 0;         // About how much of a large temporary to make at a time.
};

}  // namespace tilepool

#endif  // CORE_PASSES_SUPPORT_CONTEXT_H_
