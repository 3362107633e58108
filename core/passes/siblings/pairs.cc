#include "core/passes/siblings/pairs.h"

#include <algorithm>
#include <vector>

#include "core/ir/analysis/accesses.h"
#include "core/ir/limits.h"
#include "core/ir/rename.h"
#include "core/ir/roots.h"
#include "core/passes/siblings/points.h"
#include "core/passes/support/transplant.h"

namespace tilepool::siblings {
namespace {

// The reductions of a statement that is one pairwise kernel, with one store.
struct PairwiseParts {
  static std::optional<PairwiseParts> Of(const Statement& statement) {
    if (!statement.siblings.empty() || !statement.assignment.creates || statement.stated != nullptr)
      return std::nullopt;
    PairwiseParts parts;
    for (const NodeId id : NodesOf(statement)) {
      const Role role = statement.graph[id].role;
      if (role == Role::kDot) parts.dots.push_back(id);
      if (role == Role::kSoftmax) parts.softmax = id;
      if (role == Role::kWeighted || role == Role::kPairwise) parts.outer = id;
    }
    return parts.dots.empty() ? std::nullopt : std::optional(parts);
  }

  NodeId outer = 0;
  std::optional<NodeId> softmax;
  std::vector<NodeId> dots;
};

bool AreAlike(const Graph& a, absl::Span<const int> of_a, const Graph& b,
              absl::Span<const int> of_b) {
  return std::ranges::equal(of_a, of_b,
                            [&](int i, int j) { return a.axes()[i].IsLike(b.axes()[j]); });
}

// `dot` as one of `others`, if it differs from that only in the names of its depth.
NodeId AmongOthers(Graph& graph, NodeId dot, const std::vector<NodeId>& others) {
  for (const NodeId other : others) {
    const auto from = Members(graph[dot].over);
    const auto to = Members(graph[other].over);
    if (!AreAlike(graph, from, graph, to)) continue;
    NodeId renamed = dot;
    for (size_t i = 0; i < from.size(); ++i) renamed = RenameAxis(graph, renamed, from[i], to[i]);
    if (renamed == other) return other;
  }
  return dot;
}

// `host` sums values. The guest has the same `points`, or those of the host's scores.
std::optional<Statement> WithGuest(Statement host, const PairwiseParts& of_host,
                                   const Statement& guest, const PairwiseParts& of_guest) {
  Graph& graph = host.graph;
  const Node sum = graph[of_host.outer];
  const Node& other = guest.graph[of_guest.outer];
  const bool takes_log_sum = of_host.softmax && other.op == Op::kLogSumExp;
  const bool takes_sum = !of_host.softmax && !of_guest.softmax && other.role == Role::kWeighted;
  if (sum.role != Role::kWeighted || (!takes_log_sum && !takes_sum)) return std::nullopt;

  const Node weights = graph[graph[sum.operands[0]].operands[0]];
  const AxisSet columns = graph.Varying(SetOf(host.assignment.axes) & ~weights.axes);
  AxisOrder points = PointAxesOf(host);
  if (takes_log_sum) std::erase_if(points, [&](int axis) { return Has(columns, axis); });
  const AxisOrder its_points = PointAxesOf(guest);
  AxisSet depths = 0;
  for (const NodeId dot : of_guest.dots) depths |= guest.graph[dot].over;
  if (!AreAlike(graph, points, guest.graph, its_points) ||
      !AreAlike(graph, Members(sum.over), guest.graph, Members(other.over)) ||
      std::ssize(graph.axes()) + std::popcount(depths) > kMostAxes)
    return std::nullopt;

  Transplant transplant(guest.graph, graph);
  for (size_t i = 0; i < points.size(); ++i) transplant.Pair(its_points[i], points[i]);
  for (size_t i = 0; i < Members(sum.over).size(); ++i)
    transplant.Pair(Members(other.over)[i], Members(sum.over)[i]);
  transplant.PairWithNew(depths);
  Assignment store = transplant.Copy(guest.assignment, host.assignment.axes);
  std::vector<NodeId> dots = of_host.dots;
  bool shares_dot = false;
  bool fits = true;
  SetRoots(store, Graph::Rewrite(graph, RootsOf(store), [&](NodeId, Node node) {
             if (node.op == Op::kLogSumExp) {
               fits &= node.operands == weights.operands;
               node.role = Role::kSoftmax;
             } else if (node.role == Role::kWeighted) {
               const Operands factors = graph[node.operands[0]].operands;
               fits &= node.operands[1] == sum.operands[1] &&
                       graph[factors[0]].axes == weights.axes &&
                       graph[factors[1]].axes == graph[graph[sum.operands[0]].operands[1]].axes;
             }
             const NodeId made = graph.Make(std::move(node));
             if (graph[made].role != Role::kDot) return made;
             const NodeId dot = AmongOthers(graph, made, of_host.dots);
             const bool is_new = std::ranges::count(dots, dot) == 0;
             shares_dot |= !is_new;
             if (is_new) dots.push_back(dot);
             return dot;
           }));
  // Each of two sums has its weights in the place of one dot.
  if (!fits || !shares_dot || dots.size() != (takes_sum ? 2 : 1)) return std::nullopt;
  for (const int axis : Members(takes_log_sum ? columns : 0))
    store.wanted = graph.Make(
        Op::kAnd,
        {store.wanted, graph.Make(Op::kEqual, {graph.Coordinate(axis), graph.Integer(0)})});
  host.siblings.push_back(std::move(store));
  host.origin.Absorb(guest.origin);
  return host;
}

}  // namespace

std::optional<Statement> JoinPairwise(const Statement& first, const Statement& second) {
  const std::optional<PairwiseParts> of_first = PairwiseParts::Of(first);
  const std::optional<PairwiseParts> of_second =
      of_first ? PairwiseParts::Of(second) : std::nullopt;
  if (!of_first || !of_second || first.graph.real() != second.graph.real() ||
      std::ranges::count(ReadsOf(second), first.assignment.tensor) > 0)
    return std::nullopt;
  if (first.graph[of_first->outer].role == Role::kWeighted)
    return WithGuest(first, *of_first, second, *of_second);
  return WithGuest(second, *of_second, first, *of_first);
}

}  // namespace tilepool::siblings
