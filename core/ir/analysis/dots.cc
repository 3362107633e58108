#include "core/ir/analysis/dots.h"

#include <algorithm>

namespace tilepool {
namespace {

constexpr double kMostPairedDepth = 512;

// The two sides of `a - b`, if just one of them reads `key_axes`.
std::optional<Pairing> AsDifference(const Graph& graph, NodeId id, Measure measure,
                                    AxisSet key_axes) {
  if (graph[id].op != Op::kSubtract) return std::nullopt;
  Pairing pairing{
      .measure = measure, .queries = graph[id].operands[0], .keys = graph[id].operands[1]};
  if ((graph[pairing.queries].axes & key_axes) != 0) std::swap(pairing.queries, pairing.keys);
  return (graph[pairing.queries].axes & key_axes) == 0 ? std::optional(pairing) : std::nullopt;
}

std::optional<Pairing> AsDistance(const Graph& graph, const std::vector<Factor>& factors,
                                  AxisSet key_axes) {
  if (factors.empty() || std::ranges::any_of(factors, &Factor::divides)) return std::nullopt;
  const NodeId first = factors[0].node;
  if (factors.size() == 2 && factors[1].node == first)
    return AsDifference(graph, first, Measure::kSquaredDifference, key_axes);
  if (factors.size() == 1 && graph[first].op == Op::kAbs)
    return AsDifference(graph, graph[first].operands[0], Measure::kAbsoluteDifference, key_axes);
  return std::nullopt;
}

}  // namespace

Pairing Pairing::Of(const Graph& graph, NodeId term) {
  const Node& node = graph[term];
  Measure measure = node.op == Op::kAbs ? Measure::kAbsoluteDifference : Measure::kProduct;
  if (node.op == Op::kMultiply && node.operands[0] == node.operands[1])
    measure = Measure::kSquaredDifference;
  const Operands& sides =
      measure == Measure::kProduct ? node.operands : graph[node.operands[0]].operands;
  return {.measure = measure, .queries = sides[0], .keys = sides[1]};
}

NodeId Pairing::Term(Graph& graph) const {
  if (measure == Measure::kProduct) return graph.Make(Op::kMultiply, {queries, keys});
  const NodeId difference = graph.Make(Op::kSubtract, {queries, keys});
  if (measure == Measure::kAbsoluteDifference) return graph.Make(Op::kAbs, {difference});
  return graph.Make(Op::kMultiply, {difference, difference});
}

bool IsFloatSumOfSomething(const Graph& graph, const Node& node) {
  return node.op == Op::kReduce && node.monoid() == Monoid::kSum && node.kind == Kind::kFloat &&
         std::ranges::none_of(Members(node.over),
                              [&](int axis) { return graph.axes()[axis].extent == 0; });
}

std::optional<FoundDot> FindDot(Graph& graph, const Node& sum, AxisSet key_axes) {
  if (!IsFloatSumOfSomething(graph, sum) || sum.role != Role::kAlone ||
      !graph.IsTrue(sum.operands[1]) || (sum.over & key_axes) != 0)
    return std::nullopt;
  FoundDot found{.outside = FactorsOf(graph, sum.operands[0])};
  std::vector<Factor> queries = TakeInside(graph, found.outside, sum.over);
  if (const std::optional<Pairing> distance = AsDistance(graph, queries, key_axes)) {
    found.pairing = *distance;
    return found;
  }
  const std::vector<Factor> keys = TakeReaders(graph, queries, key_axes);
  if (queries.empty() || keys.empty()) return std::nullopt;
  found.pairing = {.queries = ProductOf(graph, queries, Kind::kFloat),
                   .keys = ProductOf(graph, keys, Kind::kFloat)};
  return found;
}

double ReuseIn(const Graph& graph, const Node& sum) {
  if (!IsFloatSumOfSomething(graph, sum) || !graph.IsTrue(sum.operands[1]) ||
      graph.Volume(sum.over) > kMostPairedDepth)
    return 0;
  const auto is_window = [&](NodeId index) {
    return (graph[index].axes & sum.over) != 0 && (graph[index].axes & ~sum.over) != 0;
  };
  double largest = 0;
  for (const NodeId id : graph.Reach({sum.operands[0]})) {
    const Node& read = graph[id];
    if (!read.IsRead()) continue;
    if (graph.Varying(sum.axes & ~read.axes) == 0 || std::ranges::any_of(read.operands, is_window))
      return 0;
    largest = std::max(largest, graph.Volume(read.axes));
  }
  return largest == 0 ? 0 : graph.Volume(sum.axes) / largest;
}

}  // namespace tilepool
