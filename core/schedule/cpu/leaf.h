// Chooses the instruction that multiplies a staged contraction's operands.

#ifndef CORE_SCHEDULE_CPU_LEAF_H_
#define CORE_SCHEDULE_CPU_LEAF_H_

#include <optional>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// The type in which one of the target's dot instructions can take `operand` beside `other`, if
// there is one, under the language's rules on precision.
std::optional<Dtype> DotType(const Graph& graph, const Reduction& reduction, NodeId operand,
                             NodeId other, const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_LEAF_H_
