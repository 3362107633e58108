#include "core/ir/analysis/collisions.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// Whether the value of `index` gives away the coordinate on each axis that it reads, as that of
// `at + 32 * g + k` does for k under 32. `flows` is by axis.
bool IsOneToOne(const Graph& graph, NodeId index, const std::vector<std::vector<Flow>>& flows) {
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (const int axis : Members(graph[index].axes)) {
    const Flow& flow = flows[axis][index];
    if (flow.form != Flow::Form::kRamp) return false;
    steps.emplace_back(std::abs(flow.step), std::max<int64_t>(graph.axes()[axis].extent - 1, 0));
  }
  std::ranges::sort(steps);
  int64_t reach = 0;
  for (const auto& [step, last] : steps) {
    if (step <= reach) return false;
    reach = SaturatingAdd(reach, SaturatingMultiply(step, last));
  }
  return reach < kTooMany;  // Or it might wrap.
}

}  // namespace

bool MayCollide(const Graph& graph, const Assignment& write) {
  if (write.distinct) return false;
  std::vector<std::vector<Flow>> flows(graph.axes().size());
  AxisSet unknown = 0;
  for (const int axis : write.axes) {
    flows[axis] = FlowsAlong(graph, axis);
    if (graph.axes()[axis].is_dynamic() || graph.axes()[axis].extent > 1) unknown |= Only(axis);
  }
  for (const NodeId index : write.indices) {
    if (IsOneToOne(graph, index, flows)) unknown &= ~graph[index].axes;
  }
  return unknown != 0;
}

bool ReadsWhatOthersWrite(const Graph& graph, NodeId root, const Assignment& write, bool collides,
                          absl::Span<const PlannedTensor> tensors) {
  const auto touches = [&](NodeId id) {
    return graph[id].IsRead() && tensors[graph[id].index].storage == tensors[write.tensor].storage;
  };
  return std::ranges::any_of(graph.Reach({root}), [&](NodeId id) {
    const Node& node = graph[id];
    // Terms may be staged, or evaluated more than once, while other results are being written.
    if (node.op == Op::kReduce || node.IsOrder())
      return std::ranges::any_of(graph.Reach(node.operands), touches);
    if (!touches(id)) return false;
    return collides || node.index != write.tensor ||
           !std::equal(write.indices.begin(), write.indices.end(), node.operands.begin());
  });
}

}  // namespace tilepool
