// Turns reads of tensors into loads from addresses.

#ifndef CORE_PASSES_LOWER_H_
#define CORE_PASSES_LOWER_H_

#include "absl/types/span.h"
#include "core/ir/program.h"
#include "core/kernel/kernel.h"

namespace tilepool {

// What the kernel for `part`, one of Split's, computes. Every index is either proven to be in range
// or checked. The kernel has a graph of its own.
Kernel Lower(const Graph& graph, const Assignment& part, absl::Span<const PlannedTensor> tensors);

}  // namespace tilepool

#endif  // CORE_PASSES_LOWER_H_
