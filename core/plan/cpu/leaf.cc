#include "core/plan/cpu/leaf.h"

#include <algorithm>
#include <cmath>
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

// Whether the language lets `operand` be rounded to bf16 beside a bf16 factor: it is computed from
// bf16 values and narrower codes, and from nothing else that is stored.
bool MayRound(const Graph& graph, NodeId operand) {
  const std::vector<Dtype> sources = SourcesOf(graph, operand);
  return !sources.empty() && std::ranges::all_of(sources, [](Dtype dtype) {
    return dtype == Dtype::kBf16 || BitsOf(dtype) <= 8;
  });
}

}  // namespace

bool IsExactInBf16(const Graph& graph, NodeId node) {
  // Follows the selects that pads and conditions make, each of which has one constant side.
  const auto is_exact_constant = [&](NodeId id) {
    return graph[id].op == Op::kConstant &&
           RoundTo(Dtype::kBf16, graph[id].real()) == graph[id].real();
  };
  while (graph[node].op == Op::kSelect && is_exact_constant(graph[node].operands[2]))
    node = graph[node].operands[1];
  const Node& value = graph[node];
  if (value.op == Op::kToFloat)
    return graph[value.operands[0]].range.Within({.low = -256, .high = 256});
  // The dot instruction takes the least f8e8m0, a subnormal, as 0.
  return (value.IsLoad() || value.op == Op::kCast) &&
         (value.dtype == Dtype::kBf16 ||
          (BitsOf(value.dtype) <= 8 && value.dtype != Dtype::kF8e8m0));
}

std::optional<Dtype> DotType(const Graph& graph, const Reduction& reduction, NodeId operand,
                             NodeId other, const Target& target) {
  if (reduction.monoid != Monoid::kSum) return std::nullopt;
  if (reduction.type == Dtype::kI32 && target.dots_int8) {
    for (const Dtype dtype : {Dtype::kI8, Dtype::kU8}) {
      if (graph[operand].range.Within(Range::Of(dtype))) return dtype;
    }
  }
  if (reduction.type != Dtype::kF32 || !target.dots_bf16) return std::nullopt;
  const bool beside_bf16 =
      IsExactInBf16(graph, other) && std::ranges::count(SourcesOf(graph, other), Dtype::kBf16) > 0;
  if (IsExactInBf16(graph, operand) || (beside_bf16 && MayRound(graph, operand)))
    return Dtype::kBf16;
  return std::nullopt;
}

}  // namespace tilepool
