// Finds attention: a sum of values, weighted by the softmax of a score that has a dot product in
// it.

#ifndef CORE_PASSES_ATTENTION_H_
#define CORE_PASSES_ATTENTION_H_

#include <optional>

#include "core/ir/graph.h"

namespace tilepool {

// If `sum` is attention, an equal expression whose reductions have their roles. `results` are the
// statement's axes. Where the dot product's axis has another use, it moves to a new one.
std::optional<NodeId> MatchAttention(Graph& graph, const Node& sum, AxisSet results);

}  // namespace tilepool

#endif  // CORE_PASSES_ATTENTION_H_
