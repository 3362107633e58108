// The expressions of an assignment or a statement, as one list.

#ifndef CORE_IR_ROOTS_H_
#define CORE_IR_ROOTS_H_

#include <vector>

#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool {

// The value, then `wanted`, then the indices.
inline std::vector<NodeId> RootsOf(const Assignment& assignment) {
  std::vector<NodeId> roots = {assignment.value, assignment.wanted};
  roots.insert(roots.end(), assignment.indices.begin(), assignment.indices.end());
  return roots;
}

inline void SetRoots(Assignment& assignment, absl::Span<const NodeId> roots) {
  assignment.value = roots[0];
  assignment.wanted = roots[1];
  assignment.indices.assign(roots.begin() + 2, roots.end());
}

// Its own assignment, then its siblings.
inline auto AssignmentsOf(auto& statement) {
  absl::InlinedVector<decltype(&statement.assignment), 2> all = {&statement.assignment};
  for (auto& sibling : statement.siblings) all.push_back(&sibling);
  return all;
}

std::vector<NodeId> RootsOf(const Statement& statement);
void SetRoots(Statement& statement, absl::Span<const NodeId> roots);

// The nodes that its roots reach, in order of id.
inline std::vector<NodeId> NodesOf(const Statement& statement) {
  return statement.graph.Reach(RootsOf(statement));
}

// Replaces each of its nodes, as Graph::Rewrite does.
void RewriteNodes(Statement& statement, absl::FunctionRef<NodeId(NodeId, Node)> make);

// A statement that has only those nodes of `graph` that `assignment` needs.
Statement StatementOf(const Graph& graph, Assignment assignment);

// What `roots` reach through `operands_of`, operands first and from left to right. Unlike the order
// of ids, this follows from the expression alone. All ids are below `size`.
std::vector<NodeId> PostOrder(int size, absl::Span<const NodeId> roots,
                              absl::FunctionRef<absl::Span<const NodeId>(NodeId)> operands_of);

}  // namespace tilepool

#endif  // CORE_IR_ROOTS_H_
