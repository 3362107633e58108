#include "core/plan/rewrite/rewrite.h"

#include <algorithm>
#include <utility>

#include "core/plan/rewrite/axes.h"
#include "core/plan/rewrite/draft.h"
#include "core/plan/rewrite/routing.h"
#include "core/plan/rewrite/separable.h"
#include "core/plan/rewrite/tables.h"

namespace tilepool {
namespace {

// Each rewrite tries several things on each reduction, so these bound the time that planning takes.
constexpr int kMostNodes = 1024;
constexpr int kMostReductions = 16;

bool IsWorthTrying(const Statement& statement) {
  const Graph& graph = statement.graph;
  const std::vector<NodeId> nodes = graph.Reach(rewrite::RootsOf(statement.assignment));
  const auto reduces = [&](NodeId id) { return graph[id].over != 0; };
  return nodes.size() <= kMostNodes && std::ranges::count_if(nodes, reduces) <= kMostReductions &&
         std::ranges::count(graph.axes(), 0, &GraphAxis::extent) == 0;
}

}  // namespace

Rewritten Rewrite(Statement statement, std::vector<PlannedTensor>& tensors, const Labels& stated) {
  if (!IsWorthTrying(statement))
    return {.graph = std::move(statement.graph), .assignments = {statement.assignment}};
  rewrite::Draft draft(std::move(statement), tensors, stated);
  rewrite::NormaliseAxes(draft);
  rewrite::GroupRoutedRows(draft);
  rewrite::SeparateFilters(draft);
  rewrite::Tabulate(draft);
  draft.ahead().push_back(draft.last());
  return {.graph = std::move(draft.graph()), .assignments = std::move(draft.ahead())};
}

}  // namespace tilepool
