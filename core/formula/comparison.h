// Compares an integer with a float exactly, where converting the integer would round it.

#ifndef CORE_FORMULA_COMPARISON_H_
#define CORE_FORMULA_COMPARISON_H_

#include "core/ir/graph.h"

namespace tilepool {

// Whether the float `id` is a literal or a scalar input, perhaps negated. Such a number is compared
// with an integer as it was given, though the statement may compute in f32.
bool IsGivenNumber(const Graph& graph, NodeId id);

// `op` is a comparison. One of `left` and `right` is an integer, and the other a float.
NodeId CompareExactly(Graph& graph, Op op, NodeId left, NodeId right);

}  // namespace tilepool

#endif  // CORE_FORMULA_COMPARISON_H_
