#include "core/schedule/held.h"

#include <algorithm>

namespace tilepool {

std::vector<NodeId> FindHeld(const Kernel& kernel, const Rowwise& rowwise, size_t most,
                             absl::FunctionRef<bool(NodeId)> is_dear) {
  const Graph& graph = kernel.graph;
  std::vector<bool> computed(graph.size());
  std::vector<NodeId> held;
  const auto is_at_hand = [&](NodeId id) {
    return computed[id] && graph[id].kind == Kind::kFloat &&
           (graph[id].axes & kernel.reduced_axes()) != 0 && is_dear(id);
  };
  const auto evaluate = [&](absl::Span<const NodeId> roots) {
    const std::vector<NodeId> nodes = graph.Reach(roots, is_at_hand);
    for (const NodeId id : nodes) {
      if (is_at_hand(id) && held.size() < most && std::ranges::count(held, id) == 0)
        held.push_back(id);
    }
    for (const NodeId id : nodes) computed[id] = true;
  };
  for (const Reduction& sweep : rowwise.sweeps) evaluate({sweep.term, sweep.kept});
  if (rowwise.writes_row) evaluate(kernel.StoreRoots());
  return held;
}

}  // namespace tilepool
