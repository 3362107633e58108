#include "core/schedule/cpu/transposing.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/schedule/chain.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {
namespace {

constexpr int64_t kMostSide = 512;  // Of a step, in points.
constexpr int64_t kMostWidth = 256;
constexpr double kTransposedPointTime = 0.5;  // In nanoseconds.

// The innermost long axis along which `position` is contiguous, or -1.
int ContiguousAxis(const Graph& graph, NodeId position, int lanes) {
  int found = -1;
  for (const int axis : Members(graph[position].axes)) {
    if (2 * graph.axes()[axis].typical() > lanes &&
        FlowsAlong(graph, axis)[position].IsContiguous()) {
      found = axis;
    }
  }
  return found;
}

std::optional<Transposing> FindTransposed(const CpuSchedule& schedule, int line, int lanes) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  const std::vector<Flow> flows = FlowsAlong(graph, line, lanes);
  const std::vector<NodeId> nodes = graph.Reach({kernel.store().value});
  if (nodes.size() > 256) return std::nullopt;
  for (const NodeId id : nodes) {
    const Node& load = graph[id];
    if (load.op != Op::kLoad || BitsOf(load.dtype) < 8) continue;
    const NodeId position = load.operands[0];
    if (graph[position].reads || graph[load.operands[1]].reads || flows[position].IsUniform() ||
        flows[position].IsContiguous()) {
      continue;
    }
    const int across = ContiguousAxis(graph, position, lanes);
    if (across < 0) continue;
    const AxisSet all = kernel.result_axes();
    AxisOrder depth = FindRunAt(schedule, position, OrderWith(all & ~Only(line), across), all);
    AxisSet rest = all;
    for (const int axis : depth) rest &= ~Only(axis);
    return Transposing{
        .load = id,
        .width = FindRunAt(schedule, kernel.store().position, OrderWith(rest, line), all),
        .depth = std::move(depth),
        .pitch = kMostSide + lanes};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Preference> PreferTransposing(CpuSchedule& schedule, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  if (kernel.store().update) return std::nullopt;
  const int lanes = target.lanes;
  const int line = ContiguousAxis(schedule.graph, kernel.store().position, lanes);
  std::optional<Transposing> found =
      line < 0 ? std::nullopt : FindTransposed(schedule, line, lanes);
  if (!found) return std::nullopt;

  const auto& [load, width, depth, pitch] =
      schedule.main_loop.emplace<Transposing>(*std::move(found));
  schedule.results = OrderWith(kernel.result_axes(), -1);
  std::erase_if(schedule.results, [&](int axis) {
    return std::ranges::count(width, axis) + std::ranges::count(depth, axis) > 0;
  });
  const AxisOrder others = schedule.results;
  schedule.results.insert(schedule.results.end(), depth.begin(), depth.end());
  schedule.results.insert(schedule.results.end(), width.begin(), width.end());
  schedule.line_axis = line;
  schedule.permutes = true;

  const Edges extents = ExtentsOf(kernel);
  Preference preferred{.units = Edges(kernel.rank()), .granule = Edges(kernel.rank(), 1)};
  preferred.granule[line] = preferred.granule[depth.back()] = lanes;
  Edges step = preferred.granule;
  Grow(step, extents, width, kMostWidth);
  // The stage, of words, takes at most half of the worker's cache.
  Grow(step, extents, depth,
       static_cast<double>(std::min(kMostSide, target.stage_cache_bytes / 2 / (4 * kMostWidth))));
  Grow(step, extents, others,
       kLeastCubeTime / kTransposedPointTime / VolumeOf(step, schedule.results));
  preferred.cube = step;
  preferred.walks = {step};
  schedule.cost = kTransposedPointTime * VolumeOf(extents, schedule.results);
  // A strip, and the stage.
  schedule.stage_bytes = (lanes + RoundUp(static_cast<int64_t>(VolumeOf(step, depth)), lanes)) *
                         pitch * std::max(BitsOf(schedule.graph[load].dtype), 32) / 8;
  return preferred;
}

}  // namespace tilepool
