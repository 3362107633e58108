// Chooses what a rowwise kernel keeps from one sweep for later ones, or for the store.

#ifndef CORE_SCHEDULE_HELD_H_
#define CORE_SCHEDULE_HELD_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/kernel/kernel.h"

namespace tilepool {

// The values that are worth keeping from one sweep for later, at most `most` of them: the latest
// floats for which `is_dear` holds.
std::vector<NodeId> FindHeld(const Kernel& kernel, const Rowwise& rowwise, size_t most,
                             absl::FunctionRef<bool(NodeId)> is_dear);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_HELD_H_
