#include "core/passes/rewrite/rewrite.h"

#include <algorithm>
#include <utility>

#include "core/ir/analysis/factors.h"
#include "core/passes/rewrite/axes.h"
#include "core/passes/rewrite/draft.h"
#include "core/passes/rewrite/routing.h"
#include "core/passes/rewrite/separable.h"
#include "core/passes/rewrite/tables.h"

namespace tilepool {
namespace {

// Each rewrite tries several things on each factor of each reduction, so these bound the time that
// planning takes.
constexpr size_t kMostReductions = 16;
constexpr size_t kMostFactors = 16;

bool IsWorthTrying(Statement& statement) {
  Graph& graph = statement.graph;
  std::vector<NodeId> nodes = graph.Reach(RootsOf(statement.assignment));
  if (nodes.size() > rewrite::kMostNodes) return false;
  std::erase_if(nodes, [&](NodeId id) { return graph[id].over == 0; });
  return nodes.size() <= kMostReductions && std::ranges::all_of(nodes, [&](NodeId id) {
           return FactorsOf(graph, graph[id].operands[0]).size() <= kMostFactors;
         });
}

}  // namespace

bool IsEmpty(const Statement& statement) {
  return std::ranges::count(statement.graph.axes(), 0, &GraphAxis::extent) > 0;
}

Rewritten AsWritten(Statement statement) {
  return {.graph = std::move(statement.graph), .assignments = {statement.assignment}};
}

Rewritten Rewrite(Statement statement, std::vector<PlannedTensor>& tensors, const Labels& stated) {
  if (IsEmpty(statement)) return AsWritten(std::move(statement));
  if (!IsWorthTrying(statement)) {
    const bool reduces = statement.graph[statement.assignment.value].reduces;
    Rewritten plain = AsWritten(std::move(statement));
    plain.is_too_large = reduces;
    return plain;
  }
  rewrite::Draft draft(std::move(statement), tensors, stated);
  rewrite::NormaliseAxes(draft);
  rewrite::GroupRoutedRows(draft);
  rewrite::SeparateFilters(draft);
  rewrite::Tabulate(draft);
  draft.ahead().push_back(draft.last());
  return {.graph = std::move(draft.graph()), .assignments = std::move(draft.ahead())};
}

}  // namespace tilepool
