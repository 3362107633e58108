// The range analysis: which values an integer or a condition can take.

#ifndef CORE_IR_RANGE_H_
#define CORE_IR_RANGE_H_

#include "core/ir/graph.h"
#include "core/ir/node.h"

namespace tilepool {

// The range of `node`, from those of its operands in `graph`.
//
// Bounds checks are dropped on the strength of this, so it must never be too narrow. Integers wrap:
// ends are computed in 128 bits, and one that does not fit 64 makes the range unbounded. Nothing is
// assumed about scalars or about what tensors hold.
Range RangeOf(const Graph& graph, const Node& node);

}  // namespace tilepool

#endif  // CORE_IR_RANGE_H_
