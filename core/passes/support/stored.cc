#include "core/passes/support/stored.h"

#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace tilepool {
namespace {

// Whether storing `id` changes nothing, and converting it might or would hide what it is.
bool IsStoredAlready(const Graph& graph, NodeId id, Dtype dtype) {
  const Node& node = graph[id];
  if (node.op == Op::kConstant) return std::isinf(node.real()) && BitsOf(dtype) >= 16;
  return (node.IsRead() || node.op == Op::kCast) && node.dtype == dtype;
}

NodeId ConvertFloat(Graph& graph, NodeId id, Dtype dtype) {
  if (IsStoredAlready(graph, id, dtype)) return id;
  // Otherwise a later store in its own type would move an infinity that should saturate.
  if (graph[id].IsRead() && graph[id].dtype == Dtype::kF8e5m2) id = Sealed(graph, id);
  return graph.Cast(id, dtype);
}

}  // namespace

NodeId AsStored(Graph& graph, NodeId value, Dtype dtype) {
  const Kind kind = KindOf(dtype);
  if (graph[value].kind == Kind::kInteger && kind == Kind::kInteger && !graph[value].dynamic &&
      graph[value].range.Within(Range::Of(dtype))) {
    return value;
  }
  if (graph[value].kind != Kind::kFloat || kind != Kind::kFloat) return graph.Cast(value, dtype);

  // Each side of a choice is converted by itself.
  absl::flat_hash_map<NodeId, NodeId> stored;
  const auto is_leaf = [&](NodeId id) {
    return graph[id].op != Op::kSelect || graph[id].kind != Kind::kFloat;
  };
  const auto convert = [&](NodeId id) {
    return is_leaf(id) ? ConvertFloat(graph, id, dtype) : stored.at(id);
  };
  for (const NodeId id : graph.Reach({value}, is_leaf)) {
    if (is_leaf(id)) continue;
    const Operands in = graph[id].operands;
    const NodeId choice = graph.Make(Op::kSelect, {in[0], convert(in[1]), convert(in[2])});
    stored[id] = choice;
  }
  return convert(value);
}

NodeId Sealed(Graph& graph, NodeId value) {
  const Node& node = graph[value];
  if ((node.IsRead() || node.op == Op::kCast) && node.dtype == graph.real()) return value;
  return graph.Make(
      {.op = Op::kCast, .kind = Kind::kFloat, .dtype = graph.real(), .operands = {value}});
}

NodeId SizeOf(Graph& graph, int id, const PlannedTensor& tensor, int dimension) {
  return graph.Size(History::Fact::kSize, id, dimension, tensor.type.layout.shape()[dimension],
                    tensor.variations[dimension] != Variation::kStatic);
}

NodeId Inside(Graph& graph, int id, const PlannedTensor& tensor, absl::Span<const NodeId> indices) {
  NodeId inside = graph.Condition(true);
  for (int d = 0; std::cmp_less(d, indices.size()); ++d) {
    for (const NodeId test : {graph.Make(Op::kLessEqual, {graph.Integer(0), indices[d]}),
                              graph.Make(Op::kLess, {indices[d], SizeOf(graph, id, tensor, d)})}) {
      if (graph[test].range.low == 0) inside = graph.Make(Op::kAnd, {inside, test});
    }
  }
  return inside;
}

Statement EachElementOf(int id, const PlannedTensor& tensor, Dtype real) {
  Statement statement{.graph = Graph({}, real), .assignment = {.tensor = id}};
  for (int d = 0; d < tensor.type.layout.rank(); ++d) {
    statement.graph.AddAxis({.label = Axis(absl::StrCat("dimension ", d)),
                             .extent = tensor.type.layout.shape()[d],
                             .variation = tensor.variations[d]});
    statement.assignment.axes.push_back(d);
    statement.assignment.indices.push_back(statement.graph.Coordinate(d));
  }
  statement.assignment.wanted = statement.graph.Condition(true);
  return statement;
}

}  // namespace tilepool
