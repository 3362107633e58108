#include "core/passes/fusion/softmax.h"

#include <optional>

#include "core/passes/fusion/fuse.h"

namespace tilepool {
namespace {

bool ReducesAll(const Graph& graph, const Node& node, Monoid monoid, NodeId term) {
  return node.op == Op::kReduce && node.monoid() == monoid && node.operands[0] == term &&
         graph.IsTrue(node.operands[1]);
}

// Behind a cast that rounds nothing.
const Node& Unsealed(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return node.op == Op::kCast && node.dtype == graph.real() ? graph[node.operands[0]] : node;
}

// The kSoftmax that `quotient` spells out, if it does.
std::optional<Node> AsSoftmax(const Graph& graph, const Node& quotient) {
  if (quotient.op != Op::kDivide) return std::nullopt;
  const Node& weight = graph[quotient.operands[0]];
  const Node& total = Unsealed(graph, quotient.operands[1]);
  if (weight.op != Op::kFunction || kFunctions[weight.index] != "exp" ||
      !ReducesAll(graph, total, Monoid::kSum, quotient.operands[0])) {
    return std::nullopt;
  }
  const Node& shifted = graph[weight.operands[0]];
  if (shifted.op != Op::kSubtract) return std::nullopt;
  const Node& greatest = Unsealed(graph, shifted.operands[1]);
  if (!ReducesAll(graph, greatest, Monoid::kMax, shifted.operands[0]) ||
      greatest.over != total.over)
    return std::nullopt;
  return Node{.op = Op::kSoftmax,
              .kind = Kind::kFloat,
              .index = static_cast<int>(EmptyRow::kNan),
              .over = total.over,
              .operands = greatest.operands};
}

}  // namespace

absl::Status FuseSpelledSoftmaxes(ProgramIr& program, const PassContext& context) {
  bool has_found = false;
  for (Statement& statement : program.statements) {
    Graph& graph = statement.graph;
    NodeId& value = statement.assignment.value;
    if (statement.stated != nullptr) continue;
    if (const std::optional<Node> softmax = AsSoftmax(graph, graph[value]))
      value = graph.Make(*softmax);
    has_found |= graph[value].op == Op::kSoftmax;
  }
  return has_found ? Fuse(program, context) : absl::OkStatus();
}

}  // namespace tilepool
