// Whether the points of a write get in one another's way.

#ifndef CORE_IR_ANALYSIS_COLLISIONS_H_
#define CORE_IR_ANALYSIS_COLLISIONS_H_

#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool {

// False only if every point of `write` is known to have an element of its own.
bool MayCollide(const Graph& graph, const Assignment& write);

// Whether `root`, evaluated at one point of `write`, may read what another point writes.
bool ReadsWhatOthersWrite(const Graph& graph, NodeId root, const Assignment& write, bool collides,
                          absl::Span<const PlannedTensor> tensors);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_COLLISIONS_H_
