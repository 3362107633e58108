// Finds reductions that can share one kernel, because they run along the same rows.

#ifndef CORE_PASSES_ROWWISE_H_
#define CORE_PASSES_ROWWISE_H_

#include <optional>

#include "core/ir/program.h"

namespace tilepool {

// If a rowwise kernel suits `assignment`, its value with that kernel's sweeps given their role.
// `fused` is the reduction that another family would take. No row has an axis among `named`.
std::optional<NodeId> MatchRowwise(Graph& graph, const Assignment& assignment,
                                   std::optional<NodeId> fused, AxisSet named);

}  // namespace tilepool

#endif  // CORE_PASSES_ROWWISE_H_
