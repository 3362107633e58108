// Gives sums their roles in a pairwise kernel.

#ifndef CORE_PASSES_SUPPORT_MARKING_H_
#define CORE_PASSES_SUPPORT_MARKING_H_

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/ir/analysis/dots.h"

namespace tilepool {

// The product of `first` and `others`.
NodeId Times(Graph& graph, NodeId first, std::vector<Factor> others);

NodeId SumAs(Graph& graph, Role role, NodeId term, NodeId kept, AxisSet over);

// What stands for the sum along `over` in which `dot` was found. Its depth avoids the axes that are
// `taken`, and joins them. There may be no room for that.
std::optional<NodeId> MarkDot(Graph& graph, const FoundDot& dot, AxisSet over, AxisSet& taken);

// `root`, with `replacements` made outside its reductions. Inside them, all stays as it was.
NodeId ReplaceOutermost(Graph& graph, NodeId root,
                        const absl::flat_hash_map<NodeId, NodeId>& replacements);

}  // namespace tilepool

#endif  // CORE_PASSES_SUPPORT_MARKING_H_
