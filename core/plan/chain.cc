#include "core/plan/chain.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/arithmetic.h"
#include "core/formula/line.h"

namespace tilepool {
namespace {

struct Uses {
  std::vector<NodeId> positions;  // Of the loads and the store.
  AxisSet as_values = 0;          // The axes that are used outside those.
};

Uses FindUses(const Kernel& kernel) {
  Uses uses{.positions = {kernel.store.position}};
  std::vector<NodeId> pending = kernel.TermRoots();
  pending.insert(pending.end(), {kernel.store.inside, kernel.store.wanted, kernel.store.value});
  for (absl::flat_hash_set<NodeId> seen; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const Node& node = kernel.graph[id];
    if (node.op == Op::kAxis) uses.as_values |= node.axes;
    if (node.IsLoad()) uses.positions.push_back(node.operands[0]);
    pending.insert(pending.end(), node.operands.begin() + (node.IsLoad() ? 1 : 0),
                   node.operands.end());
  }
  return uses;
}

}  // namespace

std::vector<int> FindChain(const Kernel& kernel, int axis) {
  const Graph& graph = kernel.graph;
  const Uses uses = FindUses(kernel);
  const std::vector<Flow> along = FlowsAlong(graph, axis);
  std::vector<int> chain = {axis};
  const auto is_plain = [&](NodeId id) {
    return along[id].IsContiguous() || !Has(graph[id].axes, axis);
  };
  if (Has(uses.as_values, axis) || !std::ranges::all_of(uses.positions, is_plain)) return chain;

  AxisSet candidates = axis < kernel.result_rank ? kernel.result_axes() : kernel.reduced_axes();
  candidates &= ~uses.as_values & ~Only(axis);
  int64_t length = graph.axes()[axis].extent;
  const auto continues = [&](int outer) {
    const std::vector<Flow> flows = FlowsAlong(graph, outer);
    return std::ranges::all_of(uses.positions, [&](NodeId id) {
      if (!Has(graph[id].axes, axis)) return !Has(graph[id].axes, outer);
      return flows[id].form == Flow::Form::kRamp && flows[id].step == length;
    });
  };
  while (true) {
    // Later axes first, so that sizes which happen to be 1 do not change the chain.
    auto members = Members(candidates);
    const auto next = std::ranges::find_if(members.rbegin(), members.rend(), continues);
    if (next == members.rend()) return chain;
    length = SaturatingMultiply(length, graph.axes()[*next].extent);
    if (length == kTooMany) return chain;
    chain.push_back(*next);
    candidates &= ~Only(*next);
  }
}

}  // namespace tilepool
