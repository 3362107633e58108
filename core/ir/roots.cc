#include "core/ir/roots.h"

#include <utility>

namespace tilepool {

std::vector<NodeId> RootsOf(const Statement& statement) {
  std::vector<NodeId> roots = RootsOf(statement.assignment);
  for (const Assignment& sibling : statement.siblings) {
    const std::vector<NodeId> more = RootsOf(sibling);
    roots.insert(roots.end(), more.begin(), more.end());
  }
  return roots;
}

void SetRoots(Statement& statement, absl::Span<const NodeId> roots) {
  for (Assignment* assignment : AssignmentsOf(statement)) {
    const size_t count = 2 + assignment->indices.size();
    SetRoots(*assignment, roots.first(count));
    roots.remove_prefix(count);
  }
}

void RewriteNodes(Statement& statement, absl::FunctionRef<NodeId(NodeId, Node)> make) {
  SetRoots(statement, Graph::Rewrite(statement.graph, RootsOf(statement), make));
}

Statement StatementOf(const Graph& graph, Assignment assignment) {
  Statement statement{.graph = Graph(graph.axes(), graph.real()),
                      .assignment = std::move(assignment)};
  SetRoots(statement, Graph::Rewrite(graph, RootsOf(statement), [&](NodeId, Node node) {
             return statement.graph.Make(std::move(node));
           }));
  return statement;
}

std::vector<NodeId> PostOrder(int size, absl::Span<const NodeId> roots,
                              absl::FunctionRef<absl::Span<const NodeId>(NodeId)> operands_of) {
  std::vector<NodeId> order;
  std::vector<bool> seen(size);
  std::vector<std::pair<NodeId, absl::Span<const NodeId>>> path = {{-1, roots}};
  while (path.size() > 1 || !path.back().second.empty()) {
    auto& [id, unvisited] = path.back();
    if (unvisited.empty()) {
      order.push_back(id);
      path.pop_back();
      continue;
    }
    const NodeId next = unvisited.front();
    unvisited.remove_prefix(1);
    if (!seen[next]) path.emplace_back(next, operands_of(next));
    seen[next] = true;
  }
  return order;
}

}  // namespace tilepool
