// Divisions by a constant, and the sums of multiples that they divide.

#ifndef CORE_IR_ANALYSIS_AFFINE_H_
#define CORE_IR_ANALYSIS_AFFINE_H_

#include <cstdint>
#include <map>
#include <optional>

#include "core/ir/graph.h"

namespace tilepool {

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

// `index` with digits put together again, if it has any: `4 * (x // 4) + x % 4` is `x`.
NodeId JoinDigits(Graph& graph, NodeId index);

// As Graph::Make, with all of the above, and with sums of integers in one form. It is for the nodes
// of an expression whose coordinates have been replaced, so that a reshape and its inverse cancel.
NodeId MakeSimplified(Graph& graph, Node node);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_AFFINE_H_
