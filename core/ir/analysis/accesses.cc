#include "core/ir/analysis/accesses.h"

#include <algorithm>

#include "core/ir/roots.h"

namespace tilepool {

absl::InlinedVector<int, 8> ReadsOf(const Statement& statement) {
  absl::InlinedVector<int, 8> tensors;
  for (const NodeId id : NodesOf(statement)) {
    if (statement.graph[id].IsRead()) tensors.push_back(statement.graph[id].index);
  }
  std::ranges::sort(tensors);
  tensors.erase(std::ranges::unique(tensors).begin(), tensors.end());
  return tensors;
}

std::vector<Usage> UsageOf(const ProgramIr& program) {
  std::vector<Usage> usage(program.tensors.size());
  for (size_t i = 0; i < usage.size(); ++i)
    usage[i].is_input = program.tensors[i].input.has_value();
  for (const int tensor : program.outputs) usage[tensor].is_output = true;
  for (const Statement& statement : program.statements) {
    for (const int tensor : ReadsOf(statement)) ++usage[tensor].readers;
    for (const Assignment* write : AssignmentsOf(statement)) ++usage[write->tensor].writers;
  }
  return usage;
}

bool AreInside(const Graph& graph, absl::Span<const NodeId> indices, const PlannedTensor& tensor) {
  const Sizes& shape = tensor.type.layout.shape();
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!graph[indices[d]].range.Within({.low = 0, .high = shape[d] - 1})) return false;
  }
  return true;
}

bool HasCheckedReads(const Graph& graph, absl::Span<const NodeId> nodes,
                     absl::Span<const PlannedTensor> tensors) {
  return std::ranges::any_of(nodes, [&](NodeId id) {
    const Node& node = graph[id];
    return node.op == Op::kRead && !AreInside(graph, node.operands, tensors[node.index]);
  });
}

bool CoversTensor(const Graph& graph, const Assignment& write, const PlannedTensor& tensor) {
  const Sizes& shape = tensor.type.layout.shape();
  AxisSet taken = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Node& index = graph[write.indices[d]];
    if (shape[d] == 1 && graph.ConstantInteger(write.indices[d]) == 0) continue;
    if (index.op != Op::kAxis || Has(taken, index.index) ||
        graph.axes()[index.index].extent != shape[d]) {
      return false;
    }
    taken |= Only(index.index);
  }
  return graph.IsTrue(write.wanted) && graph.Varying(SetOf(write.axes) & ~taken) == 0;
}

}  // namespace tilepool
