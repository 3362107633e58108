#include "core/ir/analysis/fingerprint.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/ir/roots.h"
#include "core/serialiser.h"

namespace tilepool {
namespace {

// The position of `member` in `list`, which gains it if need be.
int OrdinalIn(std::vector<int>& list, int member) {
  const auto ordinal = static_cast<int>(std::ranges::find(list, member) - list.begin());
  if (std::cmp_equal(ordinal, list.size())) list.push_back(member);
  return ordinal;
}

// `node`, with what the fingerprint lists apart replaced by its place in that list.
Node Anonymous(NodeId id, Node node, Fingerprint& fingerprint) {
  if (node.op == Op::kAxis) node.index = OrdinalIn(fingerprint.axes, node.index);
  if (node.IsRead()) node.index = OrdinalIn(fingerprint.tensors, node.index);
  if (node.op == Op::kScalar) node.index = OrdinalIn(fingerprint.scalars, id);
  if (node.op == Op::kSize) node.index = 0;
  if (node.op == Op::kConstant && node.kind == Kind::kFloat && std::isnormal(node.real())) {
    node.index = 1 + OrdinalIn(fingerprint.literals, id);
    node.bits = 0;
  }
  for (const int axis : Members(std::exchange(node.over, 0)))
    node.over |= Only(OrdinalIn(fingerprint.axes, axis));
  return node;
}

}  // namespace

Fingerprint Fingerprint::Of(const Statement& statement) {
  const Graph& graph = statement.graph;
  Fingerprint fingerprint{.axes = statement.assignment.axes};
  Serialiser serialise;
  const std::vector<NodeId> order =
      PostOrder(graph.size(), RootsOf(statement),
                [&](NodeId id) -> absl::Span<const NodeId> { return graph[id].operands; });
  serialise(graph.real(), fingerprint.axes.size(), order.size(), statement.siblings.size());

  std::vector<int> ordinals(graph.size());
  int count = 0;
  for (const NodeId id : order) {
    const Node node = Anonymous(id, graph[id], fingerprint);
    serialise(node.op, node.kind, node.dtype, node.role, node.index, node.bits, node.over,
              static_cast<uint8_t>(node.operands.size()));
    for (const NodeId operand : node.operands) serialise(ordinals[operand]);
    ordinals[id] = count++;
  }
  for (const Assignment* write : AssignmentsOf(statement)) {
    serialise(OrdinalIn(fingerprint.tensors, write->tensor), write->update, write->stores_bits,
              write->compensates, write->indices.size());
    for (const NodeId root : RootsOf(*write)) serialise(ordinals[root]);
  }
  for (const int axis : fingerprint.axes)
    serialise(graph.axes()[axis].extent, graph.axes()[axis].variation);
  fingerprint.form = std::move(serialise).Take();
  return fingerprint;
}

}  // namespace tilepool
