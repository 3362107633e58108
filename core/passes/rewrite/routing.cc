#include "core/passes/rewrite/routing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/ir/analysis/factors.h"
#include "core/passes/rewrite/sorting.h"
#include "core/passes/rewrite/substitute.h"

namespace tilepool::rewrite {
namespace {

constexpr size_t kMostRoutedCandidates = 4;

// Below these, sorting and padding cost more than reading the weights again for each row.
constexpr double kLeastRowsPerExpert = 4;
constexpr double kLeastColumns = 8;
constexpr double kLeastRowWork = 1024;      // In multiply-adds.
constexpr double kLeastWorkPerExpert = 16;  // Of a row, which is compared with every expert.
constexpr double kLeastWork = 1 << 18;
constexpr double kEnoughReuse = 16;  // Rows that are known to share weights already.

constexpr double kStagingRows = 32;  // Staging a tile's weights takes as long as so many rows.
constexpr double kLeastTileRows = 16;
constexpr double kMostTileRows = 256;
constexpr double kMostDynamicTileRows = 64;

// If `factor` depends on the row only through `expert`, it is a weight: this is that factor with
// `replacement` for the expert.
std::optional<NodeId> AsWeight(Draft& draft, NodeId factor, const Index& expert,
                               NodeId replacement) {
  const NodeId replaced = ReplaceIndex(draft, factor, expert, replacement);
  const AxisSet rows = draft.graph()[expert.node].axes;
  if (replaced == factor || (draft.graph()[replaced].axes & rows) != 0) return std::nullopt;
  return replaced;
}

double TypicalCount(const Index& expert) {
  constexpr int64_t kMany = 64;
  const GraphAxis experts{.label = Axis(""), .extent = expert.size, .variation = expert.variation};
  return static_cast<double>(experts.is_dynamic() ? std::min(experts.typical(), kMany)
                                                  : expert.size);
}

double RowsPerExpert(const Draft& draft, const Index& expert) {
  return draft.Volume(draft.graph()[expert.node].axes) / TypicalCount(expert);
}

// Larger tiles stage the weights less often, but each expert's last is half empty.
int64_t TileRows(const Draft& draft, const Index& expert) {
  const double best = std::sqrt(2 * kStagingRows * RowsPerExpert(draft, expert));
  const double most = draft.graph()[expert.node].dynamic ? kMostDynamicTileRows : kMostTileRows;
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(best, kLeastTileRows, most))));
}

// Whether the rows of `sum` can be grouped by `expert`. Reduced axes among the rows are **slots**.
bool CanGroup(Draft& draft, const Node& sum, const Index& expert) {
  Graph& graph = draft.graph();
  const AxisSet rows = graph[expert.node].axes;
  const AxisSet depth = sum.over & ~rows;
  const AxisSet named = draft.named();
  return expert.size > 0 && expert.size <= kMostSortedExperts &&
         draft.ActualVolume(rows) <= kMostSortedRows && draft.Fits(sum.axes | rows) &&
         draft.HasRoomFor(kSortingAxes) && ((named & rows) == 0 || (named & depth) == 0) &&
         (graph[Tests::Of(graph, sum.operands[1], depth).reading].axes & rows) == 0 &&
         !Rebinds(graph, sum.operands, rows);
}

bool GainsByGrouping(Draft& draft, const Node& sum, const Index& expert) {
  Graph& graph = draft.graph();
  const AxisSet rows = graph[expert.node].axes;
  const AxisSet depth = sum.over & ~rows;
  AxisSet of_weights = 0;
  AxisSet of_data = 0;
  for (const Factor& factor : FactorsOf(graph, sum.operands[0])) {
    const AxisSet axes = graph[factor.node].axes;
    if ((axes & depth) == 0) continue;
    const std::optional<NodeId> weight = AsWeight(draft, factor.node, expert, graph.Integer(0));
    (weight ? of_weights : of_data) |= axes;
  }
  const AxisSet columns = of_weights & ~of_data & ~rows & ~depth;
  if ((of_data & rows) == 0 || columns == 0) return false;
  if (draft.Names(SortedLabel(draft, "tile", rows)) || draft.Names(SortedLabel(draft, "row", rows)))
    return true;
  return RowsPerExpert(draft, expert) >= kLeastRowsPerExpert &&
         draft.Volume(columns) >= kLeastColumns &&
         draft.Volume(of_data & ~of_weights & ~depth) < kEnoughReuse &&
         draft.Volume(columns | depth) >=
             std::max(kLeastRowWork, kLeastWorkPerExpert * TypicalCount(expert)) &&
         draft.Volume(sum.axes | sum.over) >= kLeastWork;
}

// The index by which to group the rows of `id`, if it is a sum that has one.
std::optional<Index> ExpertOf(Draft& draft, NodeId id) {
  const Graph& graph = draft.graph();
  const Node sum = graph[id];
  if (sum.op != Op::kReduce || sum.monoid() != Monoid::kSum) return std::nullopt;
  std::vector<Index> candidates;
  for (const NodeId read : ReachOutsideReductions(graph, sum.operands[0])) {
    for (const Index& index : IndicesOf(draft, graph[read])) {
      const AxisSet rows = graph[index.node].axes;
      if (graph[index.node].reads && rows != 0 && (graph[read].axes & sum.over & ~rows) != 0 &&
          candidates.size() < kMostRoutedCandidates && std::ranges::count(candidates, index) == 0) {
        candidates.push_back(index);
      }
    }
  }
  for (const Index& expert : candidates) {
    if (CanGroup(draft, sum, expert) && GainsByGrouping(draft, sum, expert)) return expert;
  }
  return std::nullopt;
}

// Adds `sum` and the sums in its score, if it is attention.
void AddAttention(Graph& graph, NodeId sum, absl::flat_hash_set<NodeId>& nodes) {
  const AxisSet keys = graph[sum].over;
  for (const Factor& factor : FactorsOf(graph, graph[sum].operands[0])) {
    NodeId weights = factor.node;
    while (graph[weights].op == Op::kCast) weights = graph[weights].operands[0];
    if (graph[weights].op != Op::kSoftmax || graph[weights].over != keys) continue;
    nodes.insert(sum);
    for (const NodeId id : ReachOutsideReductions(graph, graph[weights].operands[0])) {
      if ((graph[id].axes & keys) != 0) nodes.insert(id);
    }
  }
}

// The nodes that must not be grouped. Attention would come to store its scores. What a tile's
// padding sums up is no row's, and so may not index a read that can fault.
absl::flat_hash_set<NodeId> PinnedIn(Graph& graph, const Assignment& assignment) {
  absl::flat_hash_set<NodeId> pinned;
  std::vector<NodeId> indices;
  for (const NodeId id : graph.Reach(RootsOf(assignment))) {
    const Node node = graph[id];
    if (node.op == Op::kReduce) AddAttention(graph, id, pinned);
    if (node.op == Op::kRead)
      indices.insert(indices.end(), node.operands.begin(), node.operands.end());
  }
  for (const NodeId id : graph.Reach(indices)) pinned.insert(id);
  return pinned;
}

// `sum`, with the sum along the depth on its own: the slots, and the tests and factors that do not
// read the depth, go outside it.
NodeId Isolate(Graph& graph, const Node& sum, AxisSet rows) {
  const AxisSet depth = sum.over & ~rows;
  const auto [inner_tests, outer_tests] = Tests::Of(graph, sum.operands[1], depth);
  const NodeId inner = graph.IsTrue(inner_tests)
                           ? FactorSum(graph, sum.operands[0], depth, /*nests=*/false)
                           : graph.Reduce(Monoid::kSum, sum.operands[0], inner_tests, depth);
  if (depth != sum.over) return graph.Reduce(Monoid::kSum, inner, outer_tests, sum.over & rows);
  return graph.Make(Op::kSelect, {outer_tests, inner, graph.Make({.kind = sum.kind})});
}

class Router {
 public:
  explicit Router(Draft& draft) : draft_(draft), graph_(draft.graph()) {}

  void Run() {
    Assignment& last = draft_.last();
    const absl::flat_hash_set<NodeId> pinned = PinnedIn(graph_, last);
    draft_.Rewrite(last, [&](NodeId before, Node node) {
      const NodeId id = graph_.Make(std::move(node));
      if (pinned.contains(before)) return id;
      const std::optional<Index> expert = ExpertOf(draft_, id);
      return expert ? Isolate(graph_, Node(graph_[id]), graph_[expert->node].axes) : id;
    });
    for (Routes routes = RoutesOf(last); !routes.empty(); routes = RoutesOf(last)) {
      const NodeId outermost = routes.rbegin()->first;
      const Index expert = routes.at(outermost);
      const AxisSet rows = graph_[expert.node].axes;
      const auto is_alike = [&](const auto& route) { return route.second == expert; };
      if (std::ranges::all_of(routes, is_alike) && !Rebinds(graph_, RootsOf(last), rows)) {
        if ((draft_.named() & rows) == 0) Group(last, routes, expert);
        return;
      }
      GroupAhead(outermost, expert);
    }
  }

 private:
  using Routes = std::map<NodeId, Index>;  // Sums with no slots, and their experts.

  Routes RoutesOf(const Assignment& assignment) {
    Routes routes;
    const absl::flat_hash_set<NodeId> pinned = PinnedIn(graph_, assignment);
    for (const NodeId id : graph_.Reach(RootsOf(assignment))) {
      if (pinned.contains(id)) continue;
      const std::optional<Index> expert = ExpertOf(draft_, id);
      if (expert && (graph_[id].over & graph_[expert->node].axes) == 0) routes.emplace(id, *expert);
    }
    return routes;
  }

  // Computes `sum` into a temporary, where the statement as a whole cannot go by its rows.
  void GroupAhead(NodeId sum, const Index& expert) {
    const AxisSet rows = graph_[expert.node].axes;
    std::vector<int> axes = draft_.InOrder(rows);
    for (const int axis : draft_.InOrder(graph_[sum].axes & ~rows)) axes.push_back(axis);
    Assignment product = draft_.Declare("products", std::move(axes), sum);
    const NodeId read = draft_.Read(product);
    draft_.Rewrite(draft_.last(), [&](NodeId id, Node node) {
      return id == sum ? read : graph_.Make(std::move(node));
    });
    Group(product, RoutesOf(product), expert);
    draft_.ahead().push_back(std::move(product));
  }

  Sorted SortedBy(const Index& expert) {
    for (const auto& [index, sorted] : sorts_) {
      if (index == expert) return sorted;
    }
    return sorts_.emplace_back(expert, SortRows(draft_, expert, TileRows(draft_, expert))).second;
  }

  // `sum` with the weights of its tile, and with no terms in an empty one.
  NodeId ByTile(const Node& sum, const Index& expert, const Sorted& sorted) {
    const NodeId tile = graph_.Coordinate(sorted.tile_axis);
    const NodeId own = draft_.Read(sorted.experts, {tile});
    std::vector<Factor> factors = FactorsOf(graph_, sum.operands[0]);
    for (Factor& factor : factors)
      factor.node = AsWeight(draft_, factor.node, expert, own).value_or(factor.node);

    const int depth = std::ranges::max(Members(sum.over), {},
                                       [&](int axis) { return graph_.axes()[axis].typical(); });
    const Expression first(graph_, draft_.Read(sorted.order, {tile, graph_.Integer(0)}));
    const Expression kept = Expression(graph_, sum.operands[1]) &
                            (draft_.At(depth) < (first >= 0).Select(draft_.ExtentOf(depth), 0));
    return graph_.Reduce(Monoid::kSum, ProductOf(graph_, factors, sum.kind), kept.id(), sum.over);
  }

  // Puts the tiles and their rows in the place of the axes that `expert` reads.
  void Group(Assignment& assignment, const Routes& routes, const Index& expert) {
    const Sorted sorted = SortedBy(expert);
    draft_.Rewrite(assignment, [&](NodeId id, Node node) {
      const auto route = routes.find(id);
      const bool is_routed = route != routes.end() && route->second == expert;
      return is_routed ? ByTile(node, expert, sorted) : graph_.Make(std::move(node));
    });

    // Padding computes the first row again. Its place in the result is no element's if that can be
    // said without a read, so that `+=` does not fetch what another tile is writing.
    const AxisSet rows = graph_[expert.node].axes;
    const Expression row(graph_, draft_.Read(sorted.order, {graph_.Coordinate(sorted.tile_axis),
                                                            graph_.Coordinate(sorted.row_axis)}));
    const Expression real = row.AtLeast(0).AtMost(CountRows(draft_, rows) - 1);
    const Operands indices = assignment.indices;
    const std::vector<NodeId> places =
        Substitute(graph_, indices, rows, CoordinatesOf(draft_, rows, row));
    SetRoots(assignment,
             Substitute(graph_, RootsOf(assignment), rows, CoordinatesOf(draft_, rows, real)));
    for (size_t d = 0; d < indices.size(); ++d) {
      if (!graph_[indices[d]].reads) assignment.indices[d] = places[d];
    }
    assignment.wanted = (Expression(graph_, assignment.wanted) & (row >= 0)).id();
    std::erase_if(assignment.axes, [&](int axis) { return Has(rows, axis); });
    assignment.axes.insert(assignment.axes.begin(), {sorted.tile_axis, sorted.row_axis});
    assignment.creates = false;
  }

  Draft& draft_;
  Graph& graph_;
  std::vector<std::pair<Index, Sorted>> sorts_;
};

}  // namespace

void GroupRoutedRows(Draft& draft) { Router(draft).Run(); }

}  // namespace tilepool::rewrite
