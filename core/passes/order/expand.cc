#include "core/passes/order/expand.h"

#include <utility>

#include "core/ir/analysis/flow.h"
#include "core/passes/order/radix.h"
#include "core/passes/order/ranker.h"

namespace tilepool {
namespace {

constexpr double kMostEntries = 1e15;
// With keys of so few digits, a radix sort is the faster from this length on.
constexpr int kFewDigits = 2;
constexpr int64_t kLeastRadixRow = 1024;

// 1 if the keys rise along the row, -1 if they fall, and otherwise 0.
int SlopeOfKeys(Ranker& ranker) {
  Graph& graph = ranker.graph();
  NodeId key = ranker.entry().key.id();
  const bool is_inverted = graph[key].op == Op::kNot;
  if (is_inverted) key = graph[key].operands[0];
  const Flow flow = FlowsAlong(graph, ranker.axis())[key];
  if (flow.form != Flow::Form::kRamp || flow.step == 0 || flow.step_is_dynamic ||
      graph[key].range == Range())
    return 0;
  return (flow.step > 0) != is_inverted ? 1 : -1;
}

void Compact(Ranker& ranker, bool rises) {
  Graph& graph = ranker.graph();
  const NodeId always = graph.Condition(true);
  const Expression kept(graph, ranker.kept());
  const NodeId one = graph.Promote(kept.id(), Kind::kInteger);
  const Expression so_far(graph, graph.Scan(Running::kSum, one, always, ranker.axis()));
  const Expression all(graph, graph.Reduce(Monoid::kSum, one, always, Only(ranker.axis())));
  ranker.draft().ahead().push_back(ranker.draft().last());
  ranker.draft().ahead().back().value = graph.Integer(-1);
  ranker.Deliver(ranker.WordsOf(ranker.entry()), {ranker.axis()}, rises ? so_far - 1 : all - so_far,
                 kept);
}

bool FitsOneKernel(Ranker& ranker) {
  const GraphAxis& row = ranker.graph().axes()[ranker.axis()];
  const int64_t ranks = ranker.graph().axes()[ranker.draft().last().axes.back()].extent;
  const bool has_short_keys = DigitsOf(ranker.graph()[ranker.entry().key.id()].range) <= kFewDigits;
  if (has_short_keys && !row.is_dynamic() && ranks >= kLeastRadixRow && ranks <= row.extent)
    return false;
  return ranks <= kMostLeadingRanks || row.extent <= kLongestSortedRow;
}

}  // namespace

absl::StatusOr<Rewritten> ExpandOrder(Statement statement, std::vector<PlannedTensor>& tensors) {
  const Labels none(nullptr);
  rewrite::Draft draft(std::move(statement), tensors, none);
  const Node order = draft.graph()[draft.last().value];
  if (draft.ActualVolume(order.axes & ~draft.graph()[order.operands.back()].axes) *
          draft.ActualVolume(order.over) >
      kMostEntries)
    return absl::ResourceExhaustedError("a sort has more than 10^15 terms");
  Ranker ranker(draft);
  if (static_cast<Ranks>(order.index) == Ranks::kChosen) {
    SelectByDigits(ranker);
  } else if (const int slope = SlopeOfKeys(ranker); slope != 0) {
    Compact(ranker, slope > 0);
  } else if (FitsOneKernel(ranker)) {
    draft.ahead().push_back(draft.last());
  } else {
    SortByDigits(ranker);
  }
  return Rewritten{.graph = std::move(draft.graph()), .assignments = std::move(draft.ahead())};
}

}  // namespace tilepool
