// Computes an inline extent on the host.

#ifndef CORE_IR_EVALUATE_H_
#define CORE_IR_EVALUATE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "core/ir/graph.h"
#include "core/ir/inputs.h"

namespace tilepool {

// The value of the integer `root`, which may use constants, sizes and the scalars among `inputs`,
// but no axis and no tensor. Floats compute in f64.
int64_t EvaluateInteger(const Graph& graph, NodeId root, absl::Span<const Input> inputs);

}  // namespace tilepool

#endif  // CORE_IR_EVALUATE_H_
