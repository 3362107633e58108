#include "core/ir/analysis/precision.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace tilepool {
namespace {

constexpr Range kCodes = {.low = -256, .high = 256};

// A float of 8 bits or fewer, or an integer that is as small and is read from memory.
bool IsCode(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.kind == Kind::kInteger) return node.reads && node.range.Within(kCodes);
  return node.kind == Kind::kFloat && (node.IsLoad() || node.op == Op::kCast) &&
         BitsOf(node.dtype) <= 8;
}

// The stored values that flow into `root`: its loads, casts and codes, apart from those in indices
// and conditions.
std::vector<NodeId> SourcesOf(const Graph& graph, NodeId root) {
  std::vector<bool> flows_in(root + 1);
  flows_in[root] = true;
  std::vector<NodeId> sources;
  for (NodeId id = root; id >= 0; --id) {
    const Node& node = graph[id];
    if (!flows_in[id] || node.kind == Kind::kBool) continue;
    if (node.IsLoad() || node.op == Op::kCast || IsCode(graph, id)) {
      sources.push_back(id);
    } else {
      for (const NodeId operand : node.operands) flows_in[operand] = true;
    }
  }
  return sources;
}

// The axes on which each point has a value of its own: not one of a block, nor from a table.
AxisSet FineAxes(const Graph& graph, NodeId source) {
  std::vector<NodeId> roots = {source};
  const auto is_load = [&](NodeId id) { return graph[id].IsLoad(); };
  for (const NodeId id : graph.Reach({source}, is_load)) {
    if (is_load(id)) roots.push_back(graph[id].operands[0]);
  }
  AxisSet axes = 0;
  for (const NodeId id : graph.Reach(
           roots, [&](NodeId one) { return is_load(one) || graph[one].op == Op::kFloorDivide; })) {
    if (graph[id].op == Op::kAxis) axes |= graph[id].axes;
  }
  return axes;
}

// Whether `operand` is computed from `dtype` values and narrower codes, and from nothing else that
// is stored but their scales, zero points and codebooks, all of which are coarser than the codes.
// f16 lacks the range of f8e8m0.
bool MayRound(const Graph& graph, NodeId operand, Dtype dtype) {
  const std::vector<NodeId> sources = SourcesOf(graph, operand);
  AxisSet coded = 0;
  for (const NodeId id : graph.Reach({operand})) {
    const bool counts = graph[id].IsLoad() || std::ranges::count(sources, id) > 0;
    if (counts && IsCode(graph, id) && std::popcount(FineAxes(graph, id)) > std::popcount(coded))
      coded = FineAxes(graph, id);
  }
  return !sources.empty() && std::ranges::all_of(sources, [&](NodeId id) {
    if (graph[id].dtype == Dtype::kF8e8m0) return dtype == Dtype::kBf16;
    if (graph[id].dtype == dtype || IsCode(graph, id)) return true;
    const AxisSet fine = FineAxes(graph, id);
    return fine != coded && (fine & ~coded) == 0;
  });
}

// Follows the selects that pads and conditions make, each of which has one constant side.
NodeId WithoutPadding(const Graph& graph, NodeId node, Dtype dtype) {
  const auto is_exact_constant = [&](NodeId id) {
    return graph[id].op == Op::kConstant && RoundTo(dtype, graph[id].real()) == graph[id].real();
  };
  while (graph[node].op == Op::kSelect && is_exact_constant(graph[node].operands[2]))
    node = graph[node].operands[1];
  return node;
}

// The most that a code's significand can be, as a whole number, or 0 for what is no code.
int64_t SignificandOf(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == Op::kToFloat) {
    const Range range = graph[node.operands[0]].range;
    return range.Within(kCodes) ? std::max({-range.low, range.high, int64_t{1}}) : 0;
  }
  if (!IsCode(graph, id)) return 0;
  if (node.dtype == Dtype::kF8e8m0) return 1;
  if (node.dtype == Dtype::kF4e2m1) return 3;
  return node.dtype == Dtype::kF8e5m2 ? 7 : 15;
}

}  // namespace

bool IsExactIn(const Graph& graph, NodeId node, Dtype dtype) {
  const Node& value = graph[WithoutPadding(graph, node, dtype)];
  const bool stored = value.IsLoad() || value.IsRead() || value.op == Op::kCast;
  if (stored && value.dtype == dtype) return true;
  if (BitsOf(dtype) < 16) return false;
  if (value.op == Op::kToFloat) return graph[value.operands[0]].range.Within(kCodes);
  // The least f8e8m0 is a subnormal bf16, which a CPU's dot instruction takes as 0.
  return stored && BitsOf(value.dtype) <= 8 && value.dtype != Dtype::kF8e8m0;
}

bool IsShortProduct(const Graph& graph, NodeId node) {
  const Node& product = graph[WithoutPadding(graph, node, Dtype::kBf16)];
  if (product.op != Op::kMultiply) return false;
  const int64_t significand =
      SignificandOf(graph, product.operands[0]) * SignificandOf(graph, product.operands[1]);
  // bf16 reaches 6 bits below the least f8e8m0, and other 8-bit floats further than that below 1.
  const auto count = [&](auto holds) {
    return std::ranges::count_if(product.operands,
                                 [&](NodeId id) { return holds(graph[id].dtype); });
  };
  const bool underflows = count([](Dtype type) { return type == Dtype::kF8e8m0; }) > 0 &&
                          count([](Dtype type) { return BitsOf(type) == 8; }) == 2;
  return significand > 0 && significand <= kCodes.high && !underflows;
}

bool HasType(const Graph& graph, NodeId operand, Dtype dtype) {
  return IsExactIn(graph, operand, dtype) &&
         graph[WithoutPadding(graph, operand, dtype)].dtype == dtype;
}

bool MayTake(const Graph& graph, NodeId operand, NodeId other, Dtype dtype) {
  return IsExactIn(graph, operand, dtype) ||
         (HasType(graph, other, dtype) && MayRound(graph, operand, dtype));
}

}  // namespace tilepool
