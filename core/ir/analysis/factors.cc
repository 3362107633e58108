#include "core/ir/analysis/factors.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"

namespace tilepool {
namespace {

// An inner sum is a kernel and a temporary, so it must save at least this many terms, and this
// share.
constexpr double kLeastSaving = 8192;
constexpr double kMostOfCost = 0.5;

AxisSet AxesOf(const Graph& graph, absl::Span<const Factor> factors) {
  AxisSet axes = 0;
  for (const Factor& factor : factors) axes |= graph[factor.node].axes;
  return axes;
}

// The axes that are most worth summing first, if any are.
AxisSet InnerAxes(const Graph& graph, const std::vector<Factor>& factors, AxisSet over) {
  const AxisSet all = AxesOf(graph, factors) | over;
  const double whole = graph.Volume(all);
  double least = std::min(whole * kMostOfCost, whole - kLeastSaving);
  AxisSet best = 0;
  for (const int axis : Members(over)) {
    std::vector<Factor> others = factors;
    const AxisSet inside = AxesOf(graph, TakeReaders(graph, others, Only(axis)));
    const AxisSet inner = over & inside & ~AxesOf(graph, others);
    const double cost = graph.Volume(inside) + graph.Volume(all & ~inner);
    if (inner != 0 && inner != over && cost < least) {
      least = cost;
      best = inner;
    }
  }
  return best;
}

// A float sum of converted integers is exact, and faster, as a sum of integers that cannot wrap.
NodeId Sum(Graph& graph, absl::Span<const Factor> factors, Kind kind, AxisSet over) {
  std::vector<Factor> integers;
  for (const auto& [node, divides] : factors) {
    if (graph[node].op == Op::kToFloat && !divides)
      integers.push_back({.node = graph[node].operands[0]});
  }
  const NodeId always = graph.Condition(true);
  if (integers.size() == factors.size()) {
    const NodeId sum =
        graph.Reduce(Monoid::kSum, ProductOf(graph, integers, Kind::kInteger), always, over);
    if (graph[sum].range != Range()) return graph.Promote(sum, kind);
  }
  return graph.Reduce(Monoid::kSum, ProductOf(graph, factors, kind), always, over);
}

// Whether `scale` reads no axis but those of `operand`, which is an f32 or f64 tensor's elements,
// or a function of them. People scale those so that a product or a sum of them does not overflow.
bool Scales(const Graph& graph, NodeId scale, NodeId operand) {
  const AxisSet axes = graph[operand].axes;
  if ((graph[scale].axes & ~axes) != 0) return false;
  return std::ranges::any_of(graph.Reach({operand}), [&](NodeId id) {
    const Node& node = graph[id];
    return (node.IsRead() || node.IsLoad()) && node.kind == Kind::kFloat &&
           BitsOf(node.dtype) >= 32 && node.axes == axes;
  });
}

bool IsScaledOperand(const Graph& graph, const Node& node) {
  return node.op == Op::kDivide && graph[node.operands[1]].axes != node.axes &&
         Scales(graph, node.operands[1], node.operands[0]);
}

}  // namespace

std::vector<Factor> FactorsOf(Graph& graph, NodeId term) {
  std::vector<Factor> factors;
  absl::flat_hash_set<NodeId> opened;  // Opening a node twice could take exponential time.
  for (std::vector<NodeId> pending = {term}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    const Node node = graph[id];
    const bool converts_product = node.op == Op::kToFloat &&
                                  graph[node.operands[0]].op == Op::kMultiply &&
                                  graph[node.operands[0]].range != Range();
    if ((node.op != Op::kMultiply && node.op != Op::kDivide && !converts_product) ||
        IsScaledOperand(graph, node) || !opened.insert(id).second) {
      factors.push_back({.node = id});
    } else if (node.op == Op::kDivide) {
      factors.push_back({.node = node.operands[1], .divides = true});
      pending.push_back(node.operands[0]);
    } else {
      const Operands sides = converts_product ? graph[node.operands[0]].operands : node.operands;
      pending.push_back(graph.Promote(sides[1], node.kind));
      pending.push_back(graph.Promote(sides[0], node.kind));
    }
  }
  return factors;
}

std::vector<Factor> TakeReaders(const Graph& graph, std::vector<Factor>& factors, AxisSet axes) {
  const auto readers = std::ranges::stable_partition(
      factors, [&](const Factor& factor) { return (graph[factor.node].axes & axes) == 0; });
  std::vector<Factor> taken(readers.begin(), readers.end());
  factors.erase(readers.begin(), readers.end());
  return taken;
}

std::vector<Factor> TakeInside(Graph& graph, std::vector<Factor>& factors, AxisSet over) {
  std::vector<Factor> inside = TakeReaders(graph, factors, over);
  std::erase_if(factors, [&](const Factor& scale) {
    const auto scaled = std::ranges::find_if(inside, [&](const Factor& operand) {
      return !operand.divides && Scales(graph, scale.node, operand.node);
    });
    if (scaled == inside.end()) return false;
    scaled->node = ProductOf(graph, {*scaled, scale}, Kind::kFloat);
    return true;
  });
  return inside;
}

NodeId ProductOf(Graph& graph, absl::Span<const Factor> factors, Kind kind) {
  std::optional<NodeId> product;
  for (const auto& [node, divides] : factors) {
    if (!divides) product = product ? graph.Make(Op::kMultiply, {*product, node}) : node;
  }
  NodeId result = product ? *product : graph.Promote(graph.Integer(1), kind);
  for (const auto& [node, divides] : factors) {
    if (divides) result = graph.Make(Op::kDivide, {result, node});
  }
  return result;
}

NodeId FactorSum(Graph& graph, NodeId term, AxisSet over, bool nests) {
  const Kind kind = graph[term].kind;
  const NodeId plain = graph.Reduce(Monoid::kSum, term, graph.Condition(true), over);
  // A sum of no terms is 0, even beside an infinite factor.
  if (std::ranges::any_of(Members(over), [&](int axis) { return graph.axes()[axis].extent == 0; }))
    return plain;

  std::vector<Factor> outside = FactorsOf(graph, term);
  std::vector<Factor> inside = TakeInside(graph, outside, over);
  if (inside.empty()) return plain;
  const AxisSet all_over = over;
  while (const AxisSet inner = nests ? InnerAxes(graph, inside, over) : 0) {
    const NodeId sum = Sum(graph, TakeReaders(graph, inside, inner), kind, inner);
    over &= ~inner;
    ((graph[sum].axes & over) != 0 ? inside : outside).push_back({.node = sum});
  }
  if (outside.empty() && over == all_over) return plain;
  outside.insert(outside.begin(), {.node = Sum(graph, inside, kind, over)});
  return ProductOf(graph, outside, kind);
}

}  // namespace tilepool
