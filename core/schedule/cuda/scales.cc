#include "core/schedule/cuda/scales.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "core/ir/analysis/factors.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

constexpr int kLeastGroup = 32;  // What one instruction takes.

// A product that is 0 unless its conditions hold.
struct Product {
  std::vector<NodeId> conditions;
  std::vector<Factor> factors;

  static Product Of(Graph& graph, NodeId node) {
    Product product;
    for (; graph[node].op == Op::kSelect; node = graph[node].operands[1]) {
      const Node& otherwise = graph[graph[node].operands[2]];
      if (otherwise.op != Op::kConstant || otherwise.bits != 0) break;
      product.conditions.push_back(graph[node].operands[0]);
    }
    product.factors = FactorsOf(graph, node);
    return product;
  }

  // `node`, or 0 where the product is.
  NodeId Guard(Graph& graph, NodeId node) const {
    for (const NodeId condition : conditions)
      node = graph.Make(Op::kSelect, {condition, node, graph.Make({.kind = graph[node].kind})});
    return node;
  }
};

std::optional<BlockScales> Split(Graph& graph, std::array<Product, 2> products, int axis,
                                 int group) {
  const std::vector<Flow> flows = FlowsAlong(graph, axis, group);
  const auto varies = [&](NodeId id) { return !flows[id].IsUniform(); };
  for (const Product& product : products) {
    // A scale that is left out must not reach the sums, so its whole group must be left out.
    if (std::ranges::count_if(product.factors, varies, &Factor::node) != 1 ||
        std::ranges::find_if(product.factors, varies, &Factor::node)->divides ||
        (product.factors.size() > 1 && std::ranges::any_of(product.conditions, varies)))
      return std::nullopt;
  }

  BlockScales split{.axis = axis, .group = group};
  std::vector<NodeId> integers;
  for (int i = 0; i < 2; ++i) {
    std::vector<Factor>& factors = products[i].factors;
    const auto found = std::ranges::find_if(factors, varies, &Factor::node);
    const NodeId code = found->node;
    factors.erase(found);
    split.codes[i] = products[i].Guard(graph, code);
    if (graph[code].op == Op::kToFloat)
      integers.push_back(products[i].Guard(graph, graph[code].operands[0]));
    if (!factors.empty())
      split.scales[i] = products[i].Guard(graph, ProductOf(graph, factors, Kind::kFloat));
  }
  if (integers.size() == 2) split.integers = {integers[0], integers[1]};
  return split;
}

}  // namespace

std::optional<BlockScales> FindBlockScales(GpuSchedule& schedule, std::array<NodeId, 2> operands,
                                           const Stated& stated) {
  Graph& graph = schedule.graph;
  const std::array<Product, 2> products = {Product::Of(graph, operands[0]),
                                           Product::Of(graph, operands[1])};
  if (products[0].factors.size() + products[1].factors.size() == 2) return std::nullopt;
  for (int group = kMostGroup; group >= kLeastGroup; group /= 2) {
    for (const int axis : Members(schedule.kernel->reduced_axes()) | std::views::reverse) {
      if (graph.axes()[axis].typical() <= group / 2 || stated.outermost[axis] % group != 0 ||
          stated.box[axis] % group != 0)
        continue;
      if (auto split = Split(graph, products, axis, group)) return split;
    }
  }
  return std::nullopt;
}

}  // namespace tilepool
