// Turns reads of tensors into loads from addresses.

#ifndef CORE_PLAN_LOWER_H_
#define CORE_PLAN_LOWER_H_

#include "absl/types/span.h"
#include "core/formula/check.h"
#include "core/plan/kernel.h"

namespace tilepool {

// What the kernel for `part`, one of Split's, computes. Every index is either proven to be in range
// or checked. The kernel has a graph of its own, and as yet no contraction, launcher or nest.
Kernel Lower(const Graph& graph, const Assignment& part, absl::Span<const PlannedTensor> tensors);

// A kernel is given the address of the byte that holds a tensor's first element. This is how far
// into its storage that byte is.
int64_t FirstByteOf(const TensorType& type);

}  // namespace tilepool

#endif  // CORE_PLAN_LOWER_H_
