// Turns reads of tensors into loads from addresses.

#ifndef CORE_PASSES_LOWER_H_
#define CORE_PASSES_LOWER_H_

#include <vector>

#include "absl/types/span.h"
#include "core/ir/program.h"
#include "core/kernel/kernel.h"

namespace tilepool {

// What a kernel is given at each launch, in order.
struct Parameters {
  std::vector<int> tensors;     // All that its statement reads or writes. These are its **slots**.
  std::vector<NodeId> scalars;  // All its uses of scalar inputs, and any of its float literals.
};

// What the kernel for `part`, which has been split, computes. Every index is either proven to be in
// range or checked. The kernel has a graph of its own.
Kernel Lower(const Statement& part, const Parameters& parameters,
             absl::Span<const PlannedTensor> tensors);

}  // namespace tilepool

#endif  // CORE_PASSES_LOWER_H_
