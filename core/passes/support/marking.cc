#include "core/passes/support/marking.h"

#include <utility>

#include "core/ir/rename.h"

namespace tilepool {

NodeId Times(Graph& graph, NodeId first, std::vector<Factor> others) {
  others.insert(others.begin(), {.node = first});
  return ProductOf(graph, others, Kind::kFloat);
}

NodeId SumAs(Graph& graph, Role role, NodeId term, NodeId kept, AxisSet over) {
  return graph.Make({.op = Op::kReduce,
                     .kind = Kind::kFloat,
                     .index = static_cast<int>(Monoid::kSum),
                     .over = over,
                     .role = role,
                     .operands = {term, kept}});
}

std::optional<NodeId> MarkDot(Graph& graph, const FoundDot& dot, AxisSet over, AxisSet& taken) {
  NodeId sum = SumAs(graph, Role::kDot, dot.pairing.Term(graph), graph.Condition(true), over);
  for (const int axis : Members(over & taken)) {
    const std::optional<int> added = graph.AddAxisLike(graph.axes()[axis]);
    if (!added) return std::nullopt;
    sum = RenameAxis(graph, sum, axis, *added);
  }
  taken |= graph[sum].over;
  return Times(graph, sum, dot.outside);
}

NodeId ReplaceOutermost(Graph& graph, NodeId root,
                        const absl::flat_hash_map<NodeId, NodeId>& replacements) {
  return Graph::Rewrite(graph, {root}, [&](NodeId id, Node node) {
    if (const auto found = replacements.find(id); found != replacements.end()) return found->second;
    return node.over != 0 ? id : graph.Make(std::move(node));
  })[0];
}

}  // namespace tilepool
