// Joins pairwise kernels that would compute the same dots: attention and the log-sum-exp of its
// scores, or two weighted sums, such as the gradients of its keys and of its values.

#ifndef CORE_PASSES_SIBLINGS_PAIRS_H_
#define CORE_PASSES_SIBLINGS_PAIRS_H_

#include <optional>

#include "core/ir/program.h"

namespace tilepool::siblings {

// One statement that does both, if they are such a pair and neither needs the other.
std::optional<Statement> JoinPairwise(const Statement& first, const Statement& second);

}  // namespace tilepool::siblings

#endif  // CORE_PASSES_SIBLINGS_PAIRS_H_
