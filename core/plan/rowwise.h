// Finds reductions that can share one kernel, because they run along the same rows.

#ifndef CORE_PLAN_ROWWISE_H_
#define CORE_PLAN_ROWWISE_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/formula/check.h"
#include "core/plan/kernel.h"

namespace tilepool {

// If a rowwise kernel suits `assignment`, its value with that kernel's sweeps given their role.
// `fused` is the reduction that another family would take. No row has an axis among `named`.
std::optional<NodeId> MatchRowwise(Graph& graph, const Assignment& assignment,
                                   std::optional<NodeId> fused, AxisSet named);

// The values that are worth keeping from one sweep for later, at most `most` of them: the latest
// floats for which `is_dear` holds.
std::vector<NodeId> FindHeld(const Kernel& kernel, const Rowwise& rowwise, size_t most,
                             absl::FunctionRef<bool(NodeId)> is_dear);

}  // namespace tilepool

#endif  // CORE_PLAN_ROWWISE_H_
