// Chooses the instruction that multiplies a staged contraction's operands.

#ifndef CORE_PLAN_CPU_LEAF_H_
#define CORE_PLAN_CPU_LEAF_H_

#include <optional>

#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// The type in which one of the target's dot instructions can take `operand` beside `other`, if
// there is one, under the language's rules on precision.
std::optional<Dtype> DotType(const Graph& graph, const Reduction& reduction, NodeId operand,
                             NodeId other, const Target& target);

// Whether every value of the float `node` is a bf16 value.
bool IsExactInBf16(const Graph& graph, NodeId node);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_LEAF_H_
