#include "core/schedule/cuda/tensor_map.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "core/schedule/cuda/choice.h"

namespace tilepool {
namespace {

// The limits of cuTensorMapEncodeTiled, and of the instruction's signed coordinates.
constexpr size_t kMostMapDimensions = 5;
constexpr int kMostBoxEdge = 256;
constexpr int kPanelBytes = 128;
constexpr int kAlignment = 16;
constexpr int64_t kLargestStride = int64_t{1} << 40;
constexpr int64_t kLargestSize = int64_t{1} << 30;

// A position where the coordinate of `axis` is 1 and all others are 0, if it is linear in them.
std::optional<int64_t> ValueAt(const Graph& graph, NodeId position, int axis) {
  absl::flat_hash_map<NodeId, uint64_t> values;  // They wrap.
  for (const NodeId id : graph.Reach({position})) {
    const Node& node = graph[id];
    const auto operand = [&](int i) { return values.at(node.operands[i]); };
    uint64_t value = 0;
    if (node.op == Op::kConstant || node.op == Op::kSize) {
      value = node.bits;
    } else if (node.op == Op::kAxis) {
      value = node.index == axis ? 1 : 0;
    } else if (node.op == Op::kAdd) {
      value = operand(0) + operand(1);
    } else if (node.op == Op::kSubtract) {
      value = operand(0) - operand(1);
    } else if (node.op == Op::kMultiply &&
               (graph[node.operands[0]].axes == 0 || graph[node.operands[1]].axes == 0)) {
      value = operand(0) * operand(1);
    } else {
      return std::nullopt;
    }
    values[id] = value;
  }
  return static_cast<int64_t>(values[position]);
}

// For boxes with the edges `box`, whose axes lie in shared memory in `order`, innermost first.
// `first_byte` is how far the slot's address is from an aligned one.
std::optional<TensorMap> MakeTensorMap(const GpuSchedule& schedule, TensorAccess access,
                                       int64_t first_byte, AxisOrder order,
                                       const std::vector<int64_t>& box) {
  const Graph& graph = schedule.graph;
  const int bytes = BitsOf(access.dtype) / 8;
  const std::optional<int64_t> origin = ValueAt(graph, access.position, -1);
  if (!origin || *origin < -kLargestStride || *origin > kLargestStride ||
      (first_byte + (*origin * bytes)) % kAlignment != 0)
    return std::nullopt;

  for (const int axis : Members(graph[access.position].axes)) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  TensorMap map{.slot = access.slot,
                .offset_bytes = *origin * bytes,
                .element_bytes = bytes,
                .swizzle_bytes = static_cast<int>(box[order.front()]) * bytes};
  for (const int axis : order) {
    const bool innermost = map.dimensions.empty();
    if (!innermost && !Has(graph[access.position].axes, axis) && box[axis] == 1) continue;
    const __int128 stride =
        (__int128{ValueAt(graph, access.position, axis).value_or(0)} - *origin) * bytes;
    const int64_t size = graph.axes()[axis].extent;
    if (size < 1 || size > kLargestSize || box[axis] > kMostBoxEdge || stride <= 0 ||
        stride >= kLargestStride || (innermost ? stride != bytes : stride % kAlignment != 0))
      return std::nullopt;
    map.dimensions.push_back({.axis = axis,
                              .size = size,
                              .stride_bytes = static_cast<int64_t>(stride),
                              .box = static_cast<int>(box[axis])});
  }
  if (map.dimensions.size() < 2 || map.dimensions.size() > kMostMapDimensions ||
      map.swizzle_bytes < 32)
    return std::nullopt;
  return map;
}

}  // namespace

bool IsLinear(const Graph& graph, NodeId position) {
  return ValueAt(graph, position, -1).has_value();
}

bool EndsOnlyAtExtent(const GpuSchedule& schedule, int axis) {
  const Launcher& launcher = schedule.launcher;
  return !launcher.IsCut(axis) || launcher.Edge(axis) % schedule.nest.block[axis] == 0;
}

std::optional<TensorMap> MapOf(const GpuSchedule& schedule, TensorAccess access,
                               const std::vector<int64_t>& edges, const AxisOrder& inner,
                               const AxisOrder& outer) {
  if (ProductOn(edges, inner) != edges[inner.back()]) return std::nullopt;
  std::vector<int64_t> box(schedule.kernel->rank(), 1);
  for (const int axis : outer) box[axis] = edges[axis];
  box[inner.back()] =
      std::min<int64_t>(edges[inner.back()], kPanelBytes * 8 / BitsOf(access.dtype));
  AxisOrder order = {inner.back()};
  order.insert(order.end(), outer.rbegin(), outer.rend());
  return MakeTensorMap(schedule, access, schedule.kernel->slots[access.slot], order, box);
}

int AddMap(std::optional<TensorMap> map, GpuLaunch& launch) {
  if (!map) return -1;
  launch.maps.push_back(*std::move(map));
  return static_cast<int>(launch.maps.size()) - 1;
}

}  // namespace tilepool
