// Finds the products of quantised weights and 8-bit activations that can be summed as integers.

#ifndef CORE_SCHEDULE_CPU_BYTE_DOTS_H_
#define CORE_SCHEDULE_CPU_BYTE_DOTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/ir/analysis/contraction.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/graph.h"
#include "core/schedule/target.h"

namespace tilepool {

// As kernels/tile/cpu/byte_dots.h has it.
inline constexpr int kByteDotTerms = 32;

// A term that is activations * activations_scale * ((codes - zero) * codes_scale - minimum). Within
// each aligned kByteDotTerms of them, the loads are contiguous, and the rest does not change.
struct ByteDot {
  NodeId activations = 0;  // A load of i8.
  // A load of integers of up to 8 bits, or bit fields of bytes that are put together in a byte.
  NodeId codes = 0;
  NodeId zero = 0;               // A small integer.
  NodeId activations_scale = 0;  // Rows of weights share it.
  NodeId codes_scale = 0;
  std::optional<NodeId> minimum;
  bool scales_halves = false;  // Whether codes_scale does change, halfway.
};

// For the product of `factors`, summed along `axis`.
std::optional<ByteDot> FindByteDot(Graph& graph, std::vector<Factor> factors, int axis);

// The same for a staged product. Its rows and columns become integers, which each aligned
// kByteDotTerms along `axis` share the scales of.
struct ByteGroups {
  int axis = 0;
  NodeId row_scale = 0;
  NodeId column_scale = 0;
  int64_t row_offset = 0;  // That was added to the rows, to suit the instruction.
};

// If `product` has that form, it is left with the integers alone, and the narrower as its rows.
std::optional<ByteGroups> TakeByteGroups(Graph& graph, Contraction& product, int axis,
                                         const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_BYTE_DOTS_H_
