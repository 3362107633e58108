// Finds the contraction in a reduction.

#ifndef CORE_PLAN_MATCH_H_
#define CORE_PLAN_MATCH_H_

#include <array>
#include <optional>

#include "core/plan/kernel.h"

namespace tilepool {

// Splits the kernel's term into two groups of factors that each have a result axis of their own,
// if it is a sum of products, or a min or max of sums. The columns get the later axis.
std::optional<Contraction> MatchContraction(Kernel& kernel);

// The axes that the rows and the columns would have to themselves, for a statement's kReduce, which
// must be a copy. Both are empty if it is no contraction.
std::array<AxisSet, 2> OwnAxesOf(Graph& graph, const Node& reduction);

}  // namespace tilepool

#endif  // CORE_PLAN_MATCH_H_
