#include "core/schedule/cpu/preparable.h"

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"

namespace tilepool {
namespace {

constexpr double kLeastPreparedBytes = 32 << 10;
// Of a copy, by its padding. One that widened the elements would take longer to read than to make.
constexpr double kMostGrowth = 1.5;

// The one load that `root` has, if it cannot fault.
std::optional<NodeId> OnlyLoadOf(const Graph& graph, NodeId root) {
  std::vector<NodeId> loads = graph.Reach({root});
  std::erase_if(loads, [&](NodeId id) { return !graph[id].IsLoad(); });
  if (loads.size() != 1 || graph[loads[0]].op != Op::kLoad) return std::nullopt;
  return loads[0];
}

// The steps' edge on `axis`, if each of them starts on a multiple of it.
std::optional<int64_t> EvenEdgeOf(const CpuSchedule& schedule, int axis) {
  const int64_t extent = std::max<int64_t>(schedule.graph.axes()[axis].extent, 1);
  int64_t edge = std::clamp<int64_t>(schedule.launcher.Edge(axis), 1, extent);
  for (const Loop& loop : schedule.loops) {
    if (loop.axis != axis) continue;
    if (edge < extent && edge % loop.edge != 0) return std::nullopt;
    edge = loop.edge;
  }
  return edge;
}

}  // namespace

std::optional<CpuSteps::Preparable> FindPreparable(const CpuSchedule& schedule,
                                                   const Staging& staging) {
  const Graph& graph = schedule.graph;
  const NodeId columns = staging.product.columns;
  const std::optional<NodeId> load = OnlyLoadOf(graph, columns);
  if (!load || schedule.bounds || staging.byte_groups) return std::nullopt;

  CpuSteps::Preparable preparable{.arguments = {graph[*load].index},
                                  .pieces = 1,
                                  .piece_bytes = staging.strip_offset - staging.columns_offset};
  const std::vector<NodeId> nodes = graph.Reach({columns});
  auto argument = static_cast<int>(schedule.kernel->slots.size());
  for (const NodeId parameter : schedule.Parameters()) {
    if (std::ranges::binary_search(nodes, parameter)) preparable.arguments.push_back(argument);
    ++argument;
  }
  AxisSet axes =
      graph[columns].axes | staging.product.column_axes | schedule.kernel->reduced_axes();
  for (const Staging::Trim& trim : staging.trims) axes |= graph[trim.kept].axes;
  for (const int axis : Members(axes)) {
    const std::optional<int64_t> edge = EvenEdgeOf(schedule, axis);
    if (!edge) return std::nullopt;
    preparable.cuts.push_back({.axis = axis, .edge = *edge});
    preparable.pieces =
        SaturatingMultiply(preparable.pieces, CeilDivide(graph.axes()[axis].extent, *edge));
  }
  const double bytes = graph.Volume(graph[*load].axes) * BitsOf(graph[*load].dtype) / 8;
  const auto copy_bytes =
      static_cast<double>(SaturatingMultiply(preparable.pieces, preparable.piece_bytes));
  if (bytes < kLeastPreparedBytes || copy_bytes > kMostGrowth * bytes) return std::nullopt;
  return preparable;
}

}  // namespace tilepool
