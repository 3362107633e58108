#include "core/passes/rewrite/substitute.h"

#include <algorithm>
#include <utility>

#include "core/ir/analysis/affine.h"

namespace tilepool::rewrite {

bool Rebinds(const Graph& graph, absl::Span<const NodeId> roots, AxisSet axes) {
  return std::ranges::any_of(graph.Reach(roots),
                             [&](NodeId id) { return (graph[id].over & axes) != 0; });
}

std::vector<NodeId> ReachOutsideReductions(const Graph& graph, NodeId root) {
  return graph.Reach({root}, [&](NodeId id) { return graph[id].over != 0; });
}

std::vector<NodeId> Substitute(Graph& graph, absl::Span<const NodeId> roots, AxisSet axes,
                               absl::Span<const NodeId> values) {
  return Graph::Rewrite(graph, roots, [&](NodeId, Node node) {
    if (node.op != Op::kAxis || !Has(axes, node.index)) return graph.Make(std::move(node));
    return values[std::popcount(axes & (Only(node.index) - 1))];
  });
}

std::vector<NodeId> SubstituteOverhanging(Draft& draft, absl::Span<const NodeId> roots, int axis,
                                          Expression value,
                                          absl::FunctionRef<bool(AxisSet)> may_stray) {
  Graph& graph = draft.graph();
  const std::vector<NodeId> nodes = graph.Reach(roots);
  const std::vector<NodeId> clamped =
      Substitute(graph, nodes, Only(axis), {value.AtMost(draft.ExtentOf(axis) - 1).id()});
  return Graph::Rewrite(graph, roots, [&](NodeId id, Node node) {
    if (!Has(graph[id].axes, axis)) return id;
    if (node.op == Op::kAxis) return value.id();
    const NodeId made = MakeDividing(graph, std::move(node));
    if (graph[id].op != Op::kRead || !may_stray(graph[made].axes)) return made;
    return clamped[std::ranges::lower_bound(nodes, id) - nodes.begin()];
  });
}

std::vector<Index> IndicesOf(const Draft& draft, const Node& read) {
  std::vector<Index> indices;
  if (!read.IsRead()) return indices;
  const PlannedTensor& tensor = draft.tensor(read.index);
  for (int d = 0; d < tensor.type.layout.rank(); ++d) {
    indices.push_back({.node = read.operands[d],
                       .size = tensor.type.layout.shape()[d],
                       .variation = tensor.variations[d]});
  }
  return indices;
}

NodeId ReplaceIndex(Draft& draft, NodeId root, const Index& index, NodeId replacement) {
  Graph& graph = draft.graph();
  return Graph::Rewrite(graph, {root}, [&](NodeId id, Node node) {
    if (node.over != 0) return id;
    const std::vector<Index> indices = IndicesOf(draft, node);
    for (size_t d = 0; d < indices.size(); ++d) {
      if (indices[d] == index) node.operands[d] = replacement;
    }
    return graph.Make(std::move(node));
  })[0];
}

Tests Tests::Of(Graph& graph, NodeId condition, AxisSet axes) {
  Tests tests{.reading = graph.Condition(true), .others = graph.Condition(true)};
  for (const NodeId test : graph.Flatten(condition, Op::kAnd)) {
    NodeId& side = (graph[test].axes & axes) != 0 ? tests.reading : tests.others;
    side = graph.Make(Op::kAnd, {side, test});
  }
  return tests;
}

}  // namespace tilepool::rewrite
