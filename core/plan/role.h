// Marks the reductions that share a kernel with others.

#ifndef CORE_PLAN_ROLE_H_
#define CORE_PLAN_ROLE_H_

#include <cstdint>
#include <utility>

#include "core/formula/graph.h"

namespace tilepool {

// A role is kept in its node's `bits`, so it survives rewriting, and an equal reduction that stands
// elsewhere is another node.
enum class Role : uint8_t {
  kAlone,
  kSweep,      // One of a rowwise kernel's.
  kAttention,  // The sum of weights times values, in that order.
  kWeights,    // Its softmax.
  kDot,        // In that softmax's score: the sum of queries times keys, in that order.
};

inline Role RoleOf(const Node& node) {
  return node.over == 0 ? Role::kAlone : static_cast<Role>(node.bits);
}

inline NodeId MakeAs(Graph& graph, Role role, Node node) {
  node.bits = static_cast<int64_t>(role);
  return graph.Make(std::move(node));
}

}  // namespace tilepool

#endif  // CORE_PLAN_ROLE_H_
