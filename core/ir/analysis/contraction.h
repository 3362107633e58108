// Finds the matrix product in a reduction.

#ifndef CORE_IR_ANALYSIS_CONTRACTION_H_
#define CORE_IR_ANALYSIS_CONTRACTION_H_

#include <array>
#include <optional>

#include "core/ir/graph.h"

namespace tilepool {

// The term as `rows` times `columns`, or under min and max as `rows` plus `columns`, with its
// condition folded into them.
struct Contraction {
  NodeId rows;
  NodeId columns;
  AxisSet row_axes;  // The result axes that only `rows` reads. Those of neither set are batches.
  AxisSet column_axes;
};

// Splits `term` into two groups of factors that each have one of `results` to themselves, if it is
// a product under a sum, or a sum under a min or max. The columns get the later axis.
std::optional<Contraction> MatchContraction(Graph& graph, Monoid monoid, NodeId term, NodeId kept,
                                            AxisSet results);

// The axes that the rows and the columns would have to themselves, for a statement's kReduce, which
// must be a copy. Both are empty if it is no contraction.
std::array<AxisSet, 2> OwnAxesOf(Graph& graph, const Node& reduction);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_CONTRACTION_H_
