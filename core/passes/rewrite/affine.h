// Divisions by a constant, and the sums of multiples that they divide.

#ifndef CORE_PASSES_REWRITE_AFFINE_H_
#define CORE_PASSES_REWRITE_AFFINE_H_

#include <cstdint>
#include <map>
#include <optional>

#include "core/ir/graph.h"

namespace tilepool::rewrite {

// A constant plus multiples of nodes. It is a node's value exactly, with nothing wrapped.
struct Affine {
  static Affine Of(const Graph& graph, NodeId root);

  [[nodiscard]] NodeId ToNode(Graph& graph) const;

  std::map<NodeId, int64_t> multiples;  // None is 0.
  int64_t constant = 0;
};

// An integer `x // c` or `x % c`, or the `x >> n` or `x & (2**n - 1)` that says the same.
struct Division {
  static std::optional<Division> Of(const Graph& graph, const Node& node);

  NodeId dividend;
  int64_t divisor;  // At least 2.
  bool is_remainder;
};

// As Graph::Make, but whole multiples leave a division: for i under 4, `(4 * o + i) // 4` is `o`,
// and `(4 * o + i) // 8` is `o // 2`.
NodeId MakeDividing(Graph& graph, Node node);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_AFFINE_H_
