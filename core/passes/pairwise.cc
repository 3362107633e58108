#include "core/passes/pairwise.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/ir/analysis/dots.h"
#include "core/ir/roots.h"
#include "core/passes/rewrite/substitute.h"
#include "core/passes/support/marking.h"

namespace tilepool {
namespace {

constexpr size_t kMostDots = 2;
constexpr size_t kMostPairwiseReductions = 16;  // In a statement. It bounds the time to match.

bool MayBePairwise(const Node& node) {
  return node.role == Role::kAlone &&
         (node.op == Op::kReduce || node.op == Op::kLogSumExp || node.op == Op::kEntry);
}

// The outermost reductions in the operands of `outer` that vary along its terms and beyond them.
std::vector<NodeId> InnerReductionsOf(const Graph& graph, const Node& outer) {
  const auto reduces = [&](NodeId id) { return graph[id].over != 0; };
  std::vector<NodeId> inner = graph.Reach(outer.operands, reduces);
  std::erase_if(inner, [&](NodeId id) {
    return !reduces(id) || (graph[id].axes & outer.over) == 0 ||
           graph.Varying(graph[id].axes & ~outer.over) == 0;
  });
  return inner;
}

bool HasFewReductions(const Graph& graph, const Assignment& assignment) {
  const auto reduces = [&](NodeId id) { return graph[id].over != 0; };
  const auto count = std::ranges::count_if(graph.Reach(RootsOf(assignment)), reduces);
  return count > 1 && std::cmp_less_equal(count, kMostPairwiseReductions);
}

class PairwiseMatcher {
 public:
  PairwiseMatcher(Graph& graph, AxisSet results) : graph_(graph), results_(results) {}

  std::optional<NodeId> Match(Node outer) {
    if (!MayBePairwise(outer) || graph_.TypicalVolume(outer.over) < kLeastPairedKeys)
      return std::nullopt;
    const std::optional<Dots> dots = FindDots(outer);
    if (!dots) return std::nullopt;
    // What the scores lack must be the values' own, or else they would be computed again for it.
    AxisSet rows = dots->rows;
    AxisSet columns = graph_.Varying(outer.axes & ~dots->axes);
    if (outer.op == Op::kEntry)
      columns &= graph_[outer.operands[0]].axes | graph_[outer.operands[1]].axes;
    std::vector<Factor> weights;
    std::vector<Factor> values;
    if (columns != 0) {
      if (!IsFloatSumOfSomething(graph_, outer) || (graph_[outer.operands[1]].axes & columns) != 0)
        return std::nullopt;
      weights = FactorsOf(graph_, outer.operands[0]);
      values = TakeReaders(graph_, weights, columns);
      for (const Factor& factor : values) rows &= ~graph_[factor.node].axes;
      if (weights.empty() || dots->reuse < kLeastReuseToRecompute) return std::nullopt;
    }
    if (graph_.TypicalVolume(rows) < kLeastPairedRows) return std::nullopt;

    absl::flat_hash_map<NodeId, NodeId> marked;
    AxisSet taken = results_ | outer.axes | outer.over;
    for (const auto& [sum, found] : dots->found) {
      const std::optional<NodeId> dot = MarkDot(graph_, found, graph_[sum].over, taken);
      if (!dot) return std::nullopt;
      marked[sum] = *dot;
    }
    for (const auto& [sum, found] : dots->found) {
      is_worth_storing_ |=
          std::ranges::count(sums_, sum) > 0 && dots->reuse < kLeastReuseToRecompute;
      sums_.push_back(sum);
    }
    outer.role = columns != 0 ? Role::kWeighted : Role::kPairwise;
    if (columns != 0) {
      outer.operands[0] = graph_.Make(Op::kMultiply, {ProductOf(graph_, weights, Kind::kFloat),
                                                      ProductOf(graph_, values, Kind::kFloat)});
    }
    for (NodeId& operand : outer.operands) operand = ReplaceOutermost(graph_, operand, marked);
    return graph_.Make(std::move(outer));
  }

  // Whether the matches pay, given what the statement has come to.
  [[nodiscard]] bool Pays(absl::Span<const NodeId> roots) const {
    return !is_worth_storing_ &&
           std::ranges::find_first_of(sums_, graph_.Reach(roots)) == sums_.end();
  }

 private:
  struct Dots {
    std::vector<std::pair<NodeId, FoundDot>> found;
    AxisSet axes = 0;  // That any of them varies on.
    AxisSet rows = 0;  // Those that no key does.
    double reuse = 0;  // How many of them there are for each element of the largest operand.
  };

  std::optional<Dots> FindDots(const Node& outer) {
    Dots dots;
    AxisSet of_keys = 0;
    AxisSet of_others = 0;
    double largest = 1;
    const std::vector<NodeId> inner = InnerReductionsOf(graph_, outer);
    for (const NodeId id : inner) {
      const Node sum = graph_[id];
      const std::optional<FoundDot> found = FindDot(graph_, sum, outer.over);
      const AxisSet keys = found ? graph_[found->pairing.keys].axes : 0;
      if (!found || graph_.Varying(sum.axes & ~keys) == 0) {
        of_others |= sum.axes;
        continue;
      }
      dots.found.emplace_back(id, *found);
      dots.axes |= sum.axes;
      of_keys |= keys & ~sum.over;
      largest = std::max({largest, graph_.TypicalVolume(keys),
                          graph_.TypicalVolume(graph_[found->pairing.queries].axes)});
    }
    dots.rows = dots.axes & ~of_keys & ~outer.over;
    dots.reuse = graph_.TypicalVolume(dots.axes) / largest;
    // Nothing is gained if something as large is stored anyway.
    if (dots.found.empty() || dots.found.size() > kMostDots || (dots.rows & ~of_others) == 0)
      return std::nullopt;
    return dots;
  }

  Graph& graph_;
  AxisSet results_;
  std::vector<NodeId> sums_;  // That became dots.
  bool is_worth_storing_ = false;
};

// Whether the terms of `sum` can be spelled out, and it has many more results than operands.
bool IsShortAndPaired(const Graph& graph, const Node& sum, double most) {
  constexpr double kLeastReuse = 2;
  const auto is_dynamic = [&](int axis) { return graph.axes()[axis].is_dynamic(); };
  return sum.role == Role::kAlone && graph.Volume(sum.over) <= most &&
         std::ranges::none_of(Members(sum.over), is_dynamic) && !graph[sum.operands[0]].reduces &&
         ReuseIn(graph, sum) >= kLeastReuse;
}

NodeId Unrolled(Graph& graph, const Node& sum) {
  std::optional<NodeId> total;
  for (int64_t number = 0; number < static_cast<int64_t>(graph.Volume(sum.over)); ++number) {
    std::vector<NodeId> point;
    int64_t rest = number;
    for (const int axis : Members(sum.over)) {
      point.push_back(graph.Integer(rest % graph.axes()[axis].extent));
      rest /= graph.axes()[axis].extent;
    }
    const NodeId term = rewrite::Substitute(graph, {sum.operands[0]}, sum.over, point)[0];
    total = total ? graph.Make(Op::kAdd, {*total, term}) : term;
  }
  return total.value_or(graph.Float(0));
}

}  // namespace

void MarkPairwise(Graph& graph, Assignment& assignment) {
  if (!HasFewReductions(graph, assignment)) return;
  PairwiseMatcher matcher(graph, SetOf(assignment.axes));
  const std::vector<NodeId> roots =
      Graph::Rewrite(graph, RootsOf(assignment), [&](NodeId, Node node) {
        const NodeId made = graph.Make(std::move(node));
        return matcher.Match(graph[made]).value_or(made);
      });
  if (matcher.Pays(roots)) SetRoots(assignment, roots);
}

void UnrollPairedSums(Graph& graph, Assignment& assignment, double most) {
  if (!HasFewReductions(graph, assignment)) return;
  SetRoots(assignment, Graph::Rewrite(graph, RootsOf(assignment), [&](NodeId, Node node) {
             if (node.over == 0 || node.role != Role::kAlone) return graph.Make(std::move(node));
             absl::flat_hash_map<NodeId, NodeId> unrolled;
             for (const NodeId id : InnerReductionsOf(graph, node)) {
               if (IsShortAndPaired(graph, graph[id], most))
                 unrolled[id] = Unrolled(graph, Node(graph[id]));
             }
             for (NodeId& operand : node.operands)
               operand = ReplaceOutermost(graph, operand, unrolled);
             return graph.Make(std::move(node));
           }));
}

}  // namespace tilepool
