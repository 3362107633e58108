#include "core/schedule/cuda/scores.h"

#include <algorithm>
#include <cmath>
#include <functional>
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
// If they come to a positive constant, the softmax applies that at no cost.
bool ScoreInBits(Graph& graph, const Pairwise& pairwise, GpuStaging& staging) {
  std::vector<Factor> factors = FactorsOf(graph, pairwise.score);
  const auto reads_keys = [&](const Factor& factor) {
    return (graph[factor.node].axes & pairwise.key_axes) != 0;
  };
  const auto dot = std::ranges::find_if(factors, reads_keys);
  if (std::ranges::count_if(factors, reads_keys) != 1 || graph[dot->node].op != Op::kSubtotal ||
      dot->divides)
    return false;
  staging.score = std::exchange(dot->node, graph.Float(std::numbers::log2e));
  double scale = 1;
  for (const auto& [id, divides] : factors) {
    const double value = graph[id].op == Op::kConstant ? graph[id].real() : NAN;
    scale = divides ? scale / value : scale * value;
  }
  if (scale > 0x1p-64 && scale < 0x1p64) {
    staging.score_scale = scale;
  } else {
    staging.score =
        graph.Make(Op::kMultiply, {staging.score, ProductOf(graph, factors, Kind::kFloat)});
  }
  return true;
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

// The largest parts of the scores that are loaded for a key, and the same for all rows.
std::vector<NodeId> KeyNumbersOf(const Graph& graph, const Pairwise& pairwise,
                                 absl::Span<const NodeId> scores) {
  constexpr size_t kMostKeyNumbers = 4;
  const auto is_of_key = [&](NodeId id) {
    const Node& node = graph[id];
    return node.kind == Kind::kFloat && node.reads && (node.axes & pairwise.row_axes) == 0 &&
           (node.axes & pairwise.key_axes) != 0 &&
           std::ranges::none_of(graph.Reach({id}),
                                [&](NodeId one) { return graph[one].op == Op::kSubtotal; });
  };
  std::vector<NodeId> numbers = graph.Reach(scores, is_of_key);
  std::erase_if(numbers, std::not_fn(is_of_key));
  numbers.resize(std::min(numbers.size(), kMostKeyNumbers));
  return numbers;
}

void PrepareWeights(Graph& graph, const Pairwise& pairwise, GpuStaging& staging) {
  std::vector<NodeId> scores = {pairwise.score};
  if (pairwise.sibling_score) scores.push_back(*pairwise.sibling_score);
  // Tensor cores round the weights anyway.
  for (NodeId& score : scores) {
    if (staging.leaf != Leaf::kFma && graph[score].op == Op::kCast &&
        graph[score].dtype == staging.columns().dtype)
      score = graph[score].operands[0];
  }
  // A weight takes the place of its dot before the mask is applied.
  staging.kept = graph.Condition(true);
  for (const NodeId test : graph.Flatten(pairwise.reduction.kept, Op::kAnd)) {
    const auto is_dot = [&](NodeId id) { return graph[id].op == Op::kSubtotal; };
    if (std::ranges::any_of(graph.Reach({test}), is_dot)) {
      for (NodeId& score : scores) score = graph.Make(Op::kSelect, {test, score, graph.Float(0)});
    } else {
      staging.kept = graph.Make(Op::kAnd, {staging.kept, test});
    }
  }
  staging.score = scores.front();
  if (pairwise.sibling_score) staging.sibling_score = scores.back();
  if (staging.about_leaf().has_fillers) staging.key_numbers = KeyNumbersOf(graph, pairwise, scores);
}

}  // namespace

void PrepareScores(GpuSchedule& schedule, const Pairwise& pairwise, GpuStaging& staging) {
  Graph& graph = schedule.graph;
  staging.keeps_spans = KeepsSpans(schedule, pairwise.reduction, pairwise.key_axes);
  staging.kept = pairwise.reduction.kept;
  staging.score = pairwise.score;
  if (pairwise.use == Pairwise::Use::kWeights) PrepareWeights(graph, pairwise, staging);
  if (pairwise.use != Pairwise::Use::kSoftmax) return;
  // That rounds a large score once more, which only 16-bit operands hide.
  staging.scores_in_bits = staging.leaf != Leaf::kFma && ScoreInBits(graph, pairwise, staging);
  if (!staging.scores_in_bits)
    staging.score = WithReciprocals(graph, pairwise.score, pairwise.key_axes);
}

}  // namespace tilepool
