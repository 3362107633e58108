#include "core/passes/attention.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/analysis/precision.h"
#include "core/passes/support/marking.h"
#include "core/passes/support/stored.h"

namespace tilepool {
namespace {

// `score`, with its largest dot product given its role. Any other is left to a kernel of its own.
std::optional<NodeId> MatchScore(Graph& graph, NodeId score, AxisSet key_axes, AxisSet taken) {
  const auto reduces = [&](NodeId id) { return graph[id].over != 0; };
  std::vector<NodeId> sums = graph.Reach({score}, reduces);
  std::erase_if(sums, [&](NodeId id) { return !reduces(id) || (graph[id].axes & key_axes) == 0; });
  std::ranges::stable_sort(sums, std::greater(), [&](NodeId id) {
    return graph.TypicalVolume(graph[id].axes | graph[id].over);
  });
  for (const NodeId sum : sums) {
    const std::optional<FoundDot> found = FindDot(graph, Node(graph[sum]), key_axes);
    const std::optional<NodeId> dot =
        found ? MarkDot(graph, *found, graph[sum].over, taken) : std::nullopt;
    if (dot) return ReplaceOutermost(graph, score, {{sum, *dot}});
  }
  return std::nullopt;
}

// A softmax among a sum's factors, which may have been a tensor.
struct Weights {
  NodeId softmax;
  std::optional<Dtype> stored;  // The narrowest type that it went through.
};

Weights WithoutCasts(const Graph& graph, NodeId factor) {
  Weights weights{.softmax = factor};
  for (; graph[weights.softmax].op == Op::kCast;
       weights.softmax = graph[weights.softmax].operands[0]) {
    const Dtype dtype = graph[weights.softmax].dtype;
    if (BitsOf(dtype) < 16 || KindOf(dtype) != Kind::kFloat) break;
    if (!weights.stored || BitsOf(dtype) < BitsOf(*weights.stored)) weights.stored = dtype;
  }
  return weights;
}

// In a form that bounds a walk, if it can.
NodeId Negation(Graph& graph, NodeId condition) {
  const Node test = graph[condition];
  if (test.op == Op::kNot) return test.operands[0];
  if ((test.op != Op::kLess && test.op != Op::kLessEqual) ||
      graph[test.operands[0]].kind != Kind::kInteger)
    return graph.Make(Op::kNot, {condition});
  return graph.Make(test.op == Op::kLess ? Op::kLessEqual : Op::kLess,
                    {test.operands[1], test.operands[0]});
}

// Makes `softmax(where(c, s, -inf), j)` into `softmax(s, j, where=c)`, whose kernel skips keys.
void TakeMasks(Graph& graph, Node& softmax) {
  const NodeId lowest = graph.Float(-HUGE_VAL);
  while (graph[softmax.operands[0]].op == Op::kSelect) {
    const Operands choice = graph[softmax.operands[0]].operands;
    if (choice[1] != lowest && choice[2] != lowest) return;
    const NodeId kept = choice[2] == lowest ? choice[0] : Negation(graph, choice[0]);
    softmax.operands = {choice[2] == lowest ? choice[1] : choice[2],
                        graph.Make(Op::kAnd, {softmax.operands[1], kept})};
  }
}

}  // namespace

std::optional<NodeId> MatchAttention(Graph& graph, const Node& sum, AxisSet results) {
  if (!IsFloatSumOfSomething(graph, sum)) return std::nullopt;
  std::vector<Factor> inside = FactorsOf(graph, sum.operands[0]);
  const auto found = std::ranges::find_if(inside, [&](const Factor& factor) {
    const Node& node = graph[WithoutCasts(graph, factor.node).softmax];
    return node.op == Op::kSoftmax && node.over == sum.over && !factor.divides;
  });
  if (found == inside.end()) return std::nullopt;
  const auto [unrounded, stored] = WithoutCasts(graph, found->node);
  Node weights = graph[unrounded];
  inside.erase(found);
  // Under a condition there may be no term, and then no factor counts, infinite or not.
  std::vector<Factor> outside;
  if (graph.IsTrue(sum.operands[1])) {
    outside = std::move(inside);
    inside = TakeReaders(graph, outside, sum.over);
  }
  NodeId values = ProductOf(graph, inside, Kind::kFloat);
  if ((graph[values].axes & ~weights.axes) == 0) return std::nullopt;

  // A factor for each weight, such as dropout's, would leave no rows that share their values.
  const auto is_for_each_weight = [&](const Factor& factor) {
    const AxisSet axes = graph[factor.node].axes;
    return (axes & ~weights.axes) == 0 && graph.Varying(weights.axes & ~axes) == 0;
  };
  if (graph.TypicalVolume(weights.axes & ~sum.over) >= kLeastPairedRows &&
      std::ranges::any_of(inside, is_for_each_weight))
    return std::nullopt;
  // The kernel may round the weights to the values' type, and to no other.
  if (stored == graph.real()) {
    values = Sealed(graph, values);
  } else if (stored && !HasType(graph, values, *stored)) {
    return std::nullopt;
  }

  // The kernel has one condition, the softmax's, so the sum may leave out no more than that.
  TakeMasks(graph, weights);
  const std::vector<NodeId> masks = graph.Flatten(weights.operands[1], Op::kAnd);
  const auto is_masked = [&](NodeId test) {
    return graph.IsTrue(test) || std::ranges::count(masks, test) > 0;
  };
  if (!std::ranges::all_of(graph.Flatten(sum.operands[1], Op::kAnd), is_masked))
    return std::nullopt;

  const std::optional<NodeId> score =
      MatchScore(graph, weights.operands[0], sum.over, results | weights.axes | graph[values].axes);
  if (!score) return std::nullopt;
  weights.operands[0] = *score;
  weights.role = Role::kSoftmax;
  const NodeId kept = weights.operands[1];
  const NodeId softmax = graph.Make(std::move(weights));
  return Times(
      graph,
      SumAs(graph, Role::kWeighted, graph.Make(Op::kMultiply, {softmax, values}), kept, sum.over),
      outside);
}

}  // namespace tilepool
