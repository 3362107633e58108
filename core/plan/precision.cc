#include "core/plan/precision.h"

#include <algorithm>
#include <vector>

namespace tilepool {
namespace {

// The stored values that flow into `root`: its loads and casts, apart from those in indices and
// conditions.
std::vector<Dtype> SourcesOf(const Graph& graph, NodeId root) {
  std::vector<bool> flows_in(root + 1);
  flows_in[root] = true;
  std::vector<Dtype> sources;
  for (NodeId id = root; id >= 0; --id) {
    const Node& node = graph[id];
    if (!flows_in[id] || node.kind == Kind::kBool) continue;
    if (node.IsLoad() || node.op == Op::kCast) {
      sources.push_back(node.dtype);
    } else {
      for (const NodeId operand : node.operands) flows_in[operand] = true;
    }
  }
  return sources;
}

// Whether `operand` is computed from `dtype` values and narrower codes, and from nothing else that
// is stored. f16 lacks the range of f8e8m0.
bool MayRound(const Graph& graph, NodeId operand, Dtype dtype) {
  const std::vector<Dtype> sources = SourcesOf(graph, operand);
  return !sources.empty() && std::ranges::all_of(sources, [&](Dtype source) {
    return source == dtype ||
           (BitsOf(source) <= 8 && (source != Dtype::kF8e8m0 || dtype == Dtype::kBf16));
  });
}

}  // namespace

bool IsExactIn(const Graph& graph, NodeId node, Dtype dtype) {
  // Follows the selects that pads and conditions make, each of which has one constant side.
  const auto is_exact_constant = [&](NodeId id) {
    return graph[id].op == Op::kConstant && RoundTo(dtype, graph[id].real()) == graph[id].real();
  };
  while (graph[node].op == Op::kSelect && is_exact_constant(graph[node].operands[2]))
    node = graph[node].operands[1];
  const Node& value = graph[node];
  const bool stored = value.IsLoad() || value.op == Op::kCast;
  if (stored && value.dtype == dtype) return true;
  if (BitsOf(dtype) < 16) return false;
  if (value.op == Op::kToFloat)
    return graph[value.operands[0]].range.Within({.low = -256, .high = 256});
  // The least f8e8m0 is a subnormal bf16, which a CPU's dot instruction takes as 0.
  return stored && BitsOf(value.dtype) <= 8 && value.dtype != Dtype::kF8e8m0;
}

bool MayTake(const Graph& graph, NodeId operand, NodeId other, Dtype dtype) {
  return IsExactIn(graph, operand, dtype) ||
         (IsExactIn(graph, other, dtype) &&
          std::ranges::count(SourcesOf(graph, other), dtype) > 0 &&
          MayRound(graph, operand, dtype));
}

}  // namespace tilepool
