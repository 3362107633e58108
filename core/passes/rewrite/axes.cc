#include "core/passes/rewrite/axes.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/ir/analysis/affine.h"
#include "core/ir/analysis/contraction.h"
#include "core/passes/rewrite/phases.h"
#include "core/passes/rewrite/substitute.h"

namespace tilepool::rewrite {
namespace {

constexpr int kMostSplits = 4;
constexpr size_t kMostCandidates = 8;
constexpr double kMostPadding = 4;  // A run may be so many times as long as its whole axis.
constexpr int64_t kLongestAxis = int64_t{1} << 48;

constexpr double kTermCost = 1.0 / 32;  // Of a multiply-add, where fetching an operand is 1.
constexpr double kRounding = 1e-9;

struct Candidate {
  int axis;
  int64_t edge;

  bool operator==(const Candidate&) const = default;
};

std::string InnerLabel(const Draft& draft, const Candidate& candidate) {
  return absl::StrFormat("%v %% %d", draft.graph().axes()[candidate.axis].label, candidate.edge);
}

// The result axes that may be split.
AxisSet FreeAxes(Draft& draft, absl::Span<const NodeId> nodes) {
  AxisSet free = 0;
  for (const int axis : draft.last().axes) {
    if (draft.graph().axes()[axis].extent <= kLongestAxis) free |= Only(axis);
  }
  for (const NodeId id : nodes) free &= ~draft.graph()[id].over;
  return free & ~draft.named();
}

// The splits that would take an axis out of a division inside a reduction.
std::vector<Candidate> CandidatesOf(Draft& draft) {
  const Graph& graph = draft.graph();
  std::vector<NodeId> nodes = graph.Reach(RootsOf(draft.last()));
  if (nodes.size() > kMostNodes) return {};
  const AxisSet free = FreeAxes(draft, nodes);
  std::erase_if(nodes, [&](NodeId id) { return graph[id].op != Op::kReduce; });

  std::vector<Candidate> candidates;
  for (const NodeId id : graph.Reach(nodes)) {
    const std::optional<Division> division = Division::Of(graph, graph[id]);
    if (!division || (graph[id].axes & free) == 0) continue;
    for (const auto& [part, multiple] : Affine::Of(graph, division->dividend).multiples) {
      const Candidate candidate{.axis = graph[part].index,
                                .edge = division->divisor / std::gcd(multiple, division->divisor)};
      if (graph[part].op == Op::kAxis && Has(free, candidate.axis) && candidate.edge > 1 &&
          candidates.size() < kMostCandidates && std::ranges::count(candidates, candidate) == 0) {
        candidates.push_back(candidate);
      }
    }
  }
  return candidates;
}

// Of all the reductions. A contraction fetches each operand once for all of the other's own axes.
double CostOf(Draft& draft) {
  Graph& graph = draft.graph();
  double cost = 0;
  for (const NodeId id : graph.Reach(RootsOf(draft.last()))) {
    const Node node = graph[id];
    if (node.op != Op::kReduce) continue;
    double fetches = 0;
    for (const AxisSet own : OwnAxesOf(graph, node)) fetches += 1 / draft.Volume(own);
    cost += draft.Volume(node.axes | node.over) * (kTermCost + fetches);
  }
  return cost;
}

void SplitAxis(Draft& draft, const Candidate& candidate) {
  const auto [axis, edge] = candidate;
  Graph& graph = draft.graph();
  Assignment& last = draft.last();
  const GraphAxis whole = graph.axes()[axis];
  const int outer = draft.AddOuterAxis(axis, edge);
  const int inner = draft.AddAxis(InnerLabel(draft, candidate), edge);
  const Expression at = (draft.At(outer) * edge) + draft.At(inner);
  const Expression exists = at < draft.ExtentOf(axis);

  // Every run has its first point, and the first run has them all unless it is the only one.
  const bool overhangs = whole.is_dynamic() || whole.extent % edge != 0;
  const auto may_stray = [&](AxisSet read) {
    return overhangs && Has(read, inner) && (Has(read, outer) || whole.extent < edge);
  };
  SetRoots(last, SubstituteOverhanging(draft, RootsOf(last), axis, at, may_stray));
  if (overhangs) last.wanted = (Expression(graph, last.wanted) & exists).id();
  // So that the store is checked, and the source the same, whether or not the edge divides.
  if (whole.is_dynamic())
    std::ranges::replace(last.indices, at.id(), exists.Select(at, draft.ExtentOf(axis)).id());

  const auto place = std::ranges::find(last.axes, axis);
  *place = inner;
  last.axes.insert(place, outer);
  last.creates = false;
}

// The draft after the split that gains most, or else after one that the partitioning names.
std::optional<Draft> BestSplit(Draft& draft) {
  const std::vector<Candidate> candidates = CandidatesOf(draft);
  if (candidates.empty()) return std::nullopt;
  std::optional<Draft> best;
  double least = CostOf(draft) * (1 - kRounding);
  for (const Candidate& candidate : candidates) {
    const auto [axis, edge] = candidate;
    const bool is_named =
        draft.Names(draft.OuterLabel(axis, edge)) || draft.Names(InnerLabel(draft, candidate));
    if (!is_named && static_cast<double>(edge) > kMostPadding * draft.Volume(Only(axis))) continue;
    Draft trial = draft;
    SkipPhases(trial, axis, edge);
    if (!trial.HasRoomFor(2)) continue;
    SplitAxis(trial, candidate);
    const double cost = CostOf(trial);
    if (cost < least || (is_named && !best)) {
      least = std::min(least, cost);
      best = std::move(trial);
    }
  }
  return best;
}

}  // namespace

void NormaliseAxes(Draft& draft) {
  for (int i = 0; i < kMostSplits; ++i) {
    std::optional<Draft> split = BestSplit(draft);
    if (!split) return;
    draft = *std::move(split);
  }
}

}  // namespace tilepool::rewrite
