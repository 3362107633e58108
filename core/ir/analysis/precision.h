// The language's rules on when a contraction's operand may be held in a narrow float type.

#ifndef CORE_IR_ANALYSIS_PRECISION_H_
#define CORE_IR_ANALYSIS_PRECISION_H_

#include "core/ir/graph.h"

namespace tilepool {

// Whether every value of the float `node` is a value of `dtype`, which has 8 or 16 bits.
bool IsExactIn(const Graph& graph, NodeId node, Dtype dtype);

// Whether `node` is a product of codes and scales so short that bf16 holds it, subnormals included.
bool IsShortProduct(const Graph& graph, NodeId node);

// Whether `operand` is a float of the 16-bit type `dtype`, so that what multiplies it may be
// rounded.
bool HasType(const Graph& graph, NodeId operand, Dtype dtype);

// Whether `operand` may be multiplied in the 16-bit type `dtype`: it is exact in it, or `other`
// has it and the language lets `operand` be rounded.
bool MayTake(const Graph& graph, NodeId operand, NodeId other, Dtype dtype);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_PRECISION_H_
