#include "core/passes/moves.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"

namespace tilepool {
namespace {

bool ReadsAs(const Node& node, Dtype dtype) { return node.IsRead() && node.dtype == dtype; }

// How many of the last operands of `node` it may hand on unchanged to a tensor of `dtype`.
size_t CountHandedOn(const Node& node, Dtype dtype) {
  if (node.op == Op::kSelect) return 2;
  return (node.op == Op::kPad || node.op == Op::kCast) && node.dtype == dtype ? 1 : 0;
}

// The nodes whose values may be stored as they are, in order of id.
std::vector<NodeId> FindStored(const Graph& graph, NodeId value, Dtype dtype) {
  std::vector<bool> is_stored(value + 1);
  is_stored[value] = true;
  std::vector<NodeId> stored;
  for (NodeId id = value; id >= 0; --id) {
    if (!is_stored[id]) continue;
    stored.push_back(id);
    const Node& node = graph[id];
    for (const NodeId operand : absl::MakeSpan(node.operands).last(CountHandedOn(node, dtype)))
      is_stored[operand] = true;
  }
  std::ranges::reverse(stored);
  return stored;
}

}  // namespace

void MoveAsBits(Graph& graph, Assignment& assignment, Dtype dtype) {
  // The type that floats compute in is never converted, and every 4-bit code comes back as it was.
  if (assignment.update || KindOf(dtype) != Kind::kFloat || dtype == graph.real() ||
      BitsOf(dtype) < 8) {
    return;
  }
  const std::vector<NodeId> stored = FindStored(graph, assignment.value, dtype);
  if (std::ranges::none_of(stored, [&](NodeId id) { return ReadsAs(graph[id], dtype); })) return;

  absl::flat_hash_map<NodeId, NodeId> bits;
  for (const NodeId id : stored) {
    Node node = graph[id];
    for (NodeId& operand : absl::MakeSpan(node.operands).last(CountHandedOn(node, dtype)))
      operand = bits.at(operand);
    if (ReadsAs(node, dtype)) {
      node.kind = Kind::kInteger;
      node.dtype = BitsTypeOf(dtype);
      bits[id] = graph.Make(std::move(node));
    } else if (node.op == Op::kSelect) {
      bits[id] = graph.Make(Op::kSelect, node.operands);
    } else if (node.op == Op::kCast && node.dtype == dtype) {
      bits[id] = node.operands[0];
    } else if (node.op == Op::kConstant && node.bits == 0) {
      bits[id] = graph.Integer(0);
    } else {
      bits[id] = graph.Make({.op = Op::kEncode, .dtype = dtype, .operands = {id}});
    }
  }
  assignment.value = bits.at(assignment.value);
  assignment.stores_bits = true;
}

}  // namespace tilepool
