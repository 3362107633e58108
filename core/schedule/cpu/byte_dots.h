// Finds the products of quantised weights and 8-bit activations that can be summed as integers.

#ifndef CORE_SCHEDULE_CPU_BYTE_DOTS_H_
#define CORE_SCHEDULE_CPU_BYTE_DOTS_H_

#include <optional>

#include "absl/types/span.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/graph.h"

namespace tilepool {

// As kernels/tile/cpu/byte_dots.h has it.
inline constexpr int kByteDotTerms = 32;

// A term that is activations * (codes - zero) * both scales. Within each aligned kByteDotTerms of
// them, the two loads are contiguous, and the zero and the scales do not change.
struct ByteDot {
  NodeId activations = 0;        // A load of i8.
  NodeId codes = 0;              // A load of integers of up to 8 bits.
  NodeId zero = 0;               // A small integer.
  NodeId activations_scale = 0;  // Rows of weights share it.
  NodeId codes_scale = 0;
};

// For the product of `factors`, summed along `axis`, whose weights are the load `codes`.
std::optional<ByteDot> FindByteDot(Graph& graph, absl::Span<const Factor> factors, NodeId codes,
                                   int axis);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_BYTE_DOTS_H_
