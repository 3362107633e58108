#include "core/passes/rewrite/separable.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "core/ir/analysis/factors.h"
#include "core/passes/rewrite/substitute.h"
#include "core/passes/rewrite/windows.h"

namespace tilepool::rewrite {
namespace {

constexpr int kMostReducedAxes = 6;

// In terms. A pass must save this many and this share, after writing and reading its results.
constexpr double kLeastSaving = 4096;
constexpr double kMostOfCost = 0.75;
constexpr double kResultCost = 3;
constexpr double kGatheringCost = 3;  // Of a term of the pass along the image's rows.

// A temporary may have this many times the elements of the image or of the result.
constexpr double kMostGrowth = 2;

// A sum, as a first pass along one axis and a second along the others.
struct Passes {
  int axis;
  NodeId term;  // Of the first pass.
  Tests tests;
  std::vector<Factor> others;  // The factors of the second pass.
  Windows windows;
  AxisSet free;  // The first pass's result axes, apart from the windows'.
};

// With the weights as one node, which can then become one table.
NodeId WeightsFirst(Graph& graph, std::vector<Factor> factors, Kind kind) {
  AxisSet all = 0;
  for (const Factor& factor : factors) all |= graph[factor.node].axes;
  const auto data = std::ranges::stable_partition(
      factors, [&](const Factor& factor) { return graph[factor.node].axes != all; });
  if (data.begin() == factors.begin()) return ProductOf(graph, factors, kind);
  std::vector<Factor> ordered(data.begin(), data.end());
  factors.erase(data.begin(), data.end());
  ordered.insert(ordered.begin(), {.node = ProductOf(graph, factors, kind)});
  return ProductOf(graph, ordered, kind);
}

std::optional<Passes> PassesOf(Draft& draft, const Node& sum, int axis) {
  Graph& graph = draft.graph();
  std::vector<Factor> others = FactorsOf(graph, sum.operands[0]);
  const std::vector<Factor> readers = TakeReaders(graph, others, Only(axis));
  const NodeId term = WeightsFirst(graph, readers, sum.kind);
  const Tests tests = Tests::Of(graph, sum.operands[1], Only(axis));
  const AxisSet later = sum.over & ~Only(axis);
  std::optional<Windows> windows = Windows::Find(draft, term, axis, later);
  if (!windows) return std::nullopt;

  // With no window, the sums must be independent.
  const AxisSet free = (windows->other_axes() | graph[tests.reading].axes) & ~Only(axis);
  if ((free & (windows->empty() ? later : later & windows->axes())) != 0) return std::nullopt;

  // What a partitioning names must stay in one kernel.
  const AxisSet apart = windows->empty() ? later : (sum.axes | later) & ~free;
  if (Has(draft.named(), axis) && (draft.named() & apart) != 0) return std::nullopt;
  return Passes{.axis = axis,
                .term = term,
                .tests = tests,
                .others = std::move(others),
                .windows = *std::move(windows),
                .free = free};
}

// The axes of the second pass's terms.
AxisSet SecondAxes(const Graph& graph, const Node& sum, const Passes& passes) {
  AxisSet axes = (sum.over & ~Only(passes.axis)) | graph[passes.tests.others].axes;
  for (const Factor& factor : passes.others) axes |= graph[factor.node].axes;
  return passes.windows.empty() ? axes : axes | passes.free | passes.windows.axes();
}

// What ranks the orders of the passes, or nothing if this one is no clear gain.
std::optional<double> CostOf(const Draft& draft, const Node& sum, const Passes& passes) {
  const Windows& windows = passes.windows;
  const AxisSet second_axes = SecondAxes(draft.graph(), sum, passes);
  const double elements = draft.ActualVolume(passes.free) * windows.ActualVolume();
  const double room = std::max(draft.ActualVolume(sum.axes), windows.ImageElements());
  // Actual sizes only veto: they may be far from the typical ones, as in a few crops of one image.
  const double actual_terms = elements * draft.ActualVolume(Only(passes.axis));
  if (elements > std::min((kMostGrowth * room) + kLeastSaving, kMostTemporaryElements) ||
      actual_terms > (2 * draft.ActualVolume(sum.axes | sum.over)) + kLeastSaving ||
      std::popcount(passes.free) + windows.size() > kMostDimensions ||
      (windows.empty() && !draft.Fits(second_axes & ~sum.over))) {
    return std::nullopt;
  }

  const double results = draft.Volume(passes.free) * windows.Volume();
  const double first = results * draft.Volume(Only(passes.axis));
  const double second = draft.Volume(second_axes);
  const double whole = draft.Volume(sum.axes | sum.over);
  const double cost = first + second + (results * kResultCost);
  if (cost > std::min(whole * kMostOfCost, whole - kLeastSaving)) return std::nullopt;
  return cost +
         (windows.empty() ? 0 : (kGatheringCost - 1) * (windows.AreOuter() ? first : second));
}

std::optional<Passes> BestPasses(Draft& draft, NodeId id) {
  const Node sum = draft.graph()[id];
  const int axes = std::popcount(sum.over);
  if (sum.op != Op::kReduce || sum.monoid() != Monoid::kSum || axes < 2 || axes > kMostReducedAxes)
    return std::nullopt;
  std::optional<Passes> best;
  double least = HUGE_VAL;
  for (const int axis : Members(sum.over)) {
    std::optional<Passes> passes = PassesOf(draft, sum, axis);
    const double cost = passes ? CostOf(draft, sum, *passes).value_or(HUGE_VAL) : HUGE_VAL;
    if (cost < least) {
      least = cost;
      best = std::move(passes);
    }
  }
  return best;
}

// Computes `value` ahead if it fits, and returns what stands for it.
Expression Stored(Draft& draft, std::string_view role, NodeId value) {
  Graph& graph = draft.graph();
  if (!draft.Fits(graph[value].axes)) return {graph, value};
  draft.Store(role, draft.InOrder(graph[value].axes), value);
  return {graph, draft.Read(draft.ahead().back())};
}

// Where `sum` has a term. A sum of none must stay 0 beside a NaN, so its 0 is not multiplied.
Expression HasTerms(Draft& draft, NodeId sum) {
  Graph& graph = draft.graph();
  // It may have folded to 0.
  const NodeId kept = graph[sum].over != 0 ? graph[sum].operands[1] : graph.Condition(true);
  const AxisSet over = graph[sum].over & graph[kept].axes;
  if (over == 0) return {graph, kept};
  const NodeId count =
      graph.Reduce(Monoid::kSum, graph.Promote(kept, Kind::kInteger), graph.Condition(true), over);
  return Stored(draft, "terms", count) >= 1;
}

// Separates `id` as far as that pays.
NodeId Separate(Draft& draft, NodeId id) {
  Graph& graph = draft.graph();
  const Node whole = graph[id];
  std::vector<NodeId> independent;
  while (std::optional<Passes> passes = BestPasses(draft, id)) {
    const AxisSet later = graph[id].over & ~Only(passes->axis);
    const NodeId first =
        graph.Reduce(Monoid::kSum, passes->term, passes->tests.reading, Only(passes->axis));
    Expression kept(graph, passes->tests.others);
    if (passes->windows.empty()) {
      independent.push_back(first);
    } else {
      passes->others.push_back({.node = passes->windows.Store(first)});
      kept = kept & HasTerms(draft, first);
    }
    const NodeId term = WeightsFirst(graph, passes->others, whole.kind);
    id = graph.Reduce(Monoid::kSum, term, kept.id(), later);
  }
  if (independent.empty()) return id;

  const bool stays = graph[id].axes == whole.axes;
  Expression product = stays ? Expression(graph, id) : Stored(draft, "sums", id);
  Expression has_terms = HasTerms(draft, id);
  for (const NodeId sum : independent) {
    product = product * Stored(draft, "sums", sum);
    has_terms = has_terms & HasTerms(draft, sum);
  }
  return has_terms.Select(product, Expression(graph, graph.Make({.kind = whole.kind}))).id();
}

}  // namespace

void SeparateFilters(Draft& draft) {
  draft.Rewrite(draft.last(), [&](NodeId, Node node) {
    return Separate(draft, draft.graph().Make(std::move(node)));
  });
}

}  // namespace tilepool::rewrite
