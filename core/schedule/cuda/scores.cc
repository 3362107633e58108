#include "core/schedule/cuda/scores.h"

#include <algorithm>
#include <numbers>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// A division costs ten multiplications, so the dot product is multiplied by the reciprocal of a
// divisor that all keys have in common.
NodeId WithReciprocals(Graph& graph, NodeId score, AxisSet key_axes) {
  absl::flat_hash_set<NodeId> from_dot;
  return Graph::Rewrite(graph, {score}, [&](NodeId, Node node) {
    const bool has_dot =
        node.op == Op::kSubtotal ||
        std::ranges::any_of(node.operands, [&](NodeId id) { return from_dot.contains(id); });
    if (has_dot && node.op == Op::kDivide && (graph[node.operands[1]].axes & key_axes) == 0) {
      node.op = Op::kMultiply;
      node.operands[1] = graph.Make(Op::kDivide, {graph.Float(1), node.operands[1]});
    }
    const NodeId id = graph.Make(std::move(node));
    if (has_dot) from_dot.insert(id);
    return id;
  })[0];
}

// A score that is only the dot product times factors can take the exponential's own as one more.
std::optional<NodeId> InBits(Graph& graph, NodeId score, AxisSet key_axes) {
  std::vector<Factor> factors = FactorsOf(graph, score);
  const auto reads_keys = [&](const Factor& factor) {
    return (graph[factor.node].axes & key_axes) != 0;
  };
  const auto dot = std::ranges::find_if(factors, reads_keys);
  if (std::ranges::count_if(factors, reads_keys) != 1 || graph[dot->node].op != Op::kSubtotal ||
      dot->divides)
    return std::nullopt;
  const NodeId product = std::exchange(dot->node, graph.Float(std::numbers::log2e));
  return graph.Make(Op::kMultiply, {product, ProductOf(graph, factors, Kind::kFloat)});
}

// Whether `test` changes at most once along `axis`: it compares a ramp that cannot wrap.
bool IsMonotonic(const Graph& graph, const Node& test, const std::vector<Flow>& flows) {
  return (test.op == Op::kLess || test.op == Op::kLessEqual) &&
         std::ranges::all_of(test.operands, [&](NodeId id) {
           return flows[id].IsUniform() ||
                  (flows[id].form == Flow::Form::kRamp && graph[id].range != Range());
         });
}

bool KeepsSpans(const Schedule& schedule, const Reduction& reduction, AxisSet key_axes) {
  const Graph& graph = schedule.graph;
  if (!schedule.bounds) return graph.IsTrue(reduction.kept);
  const int axis = schedule.bounds->axis;
  const std::vector<Flow> flows = FlowsAlong(graph, axis);
  return std::ranges::all_of(graph.Flatten(reduction.kept, Op::kAnd), [&](NodeId id) {
    const AxisSet keys = graph[id].axes & key_axes;
    return keys == 0 || (keys == Only(axis) && IsMonotonic(graph, graph[id], flows));
  });
}

}  // namespace

void PrepareScores(GpuSchedule& schedule, const Pairwise& pairwise, GpuStaging& staging) {
  Graph& graph = schedule.graph;
  staging.keeps_spans = KeepsSpans(schedule, pairwise.reduction, pairwise.key_axes);
  staging.kept = pairwise.reduction.kept;
  staging.score = pairwise.score;
  if (pairwise.use == Pairwise::Use::kWeights) {
    // A weight takes the place of its dot before the mask is applied.
    staging.kept = graph.Condition(true);
    for (const NodeId test : graph.Flatten(pairwise.reduction.kept, Op::kAnd)) {
      const auto is_dot = [&](NodeId id) { return graph[id].op == Op::kSubtotal; };
      if (std::ranges::any_of(graph.Reach({test}), is_dot)) {
        staging.score = graph.Make(Op::kSelect, {test, staging.score, graph.Float(0)});
      } else {
        staging.kept = graph.Make(Op::kAnd, {staging.kept, test});
      }
    }
  }
  if (pairwise.use != Pairwise::Use::kSoftmax) return;
  // That rounds a large score once more, which only 16-bit operands hide.
  const std::optional<NodeId> in_bits =
      staging.leaf == Leaf::kFma ? std::nullopt : InBits(graph, pairwise.score, pairwise.key_axes);
  staging.scores_in_bits = in_bits.has_value();
  staging.score = in_bits ? *in_bits : WithReciprocals(graph, pairwise.score, pairwise.key_axes);
}

}  // namespace tilepool
