#include "core/schedule/cuda/delivery.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/cuda/alignment.h"
#include "core/schedule/cuda/operands.h"
#include "core/schedule/cuda/staged.h"
#include "core/schedule/cuda/tensor_map.h"

namespace tilepool {
namespace {

constexpr int64_t kMostFillers = 4;
constexpr int kPanelBytes = 128;
constexpr size_t kMostFinishNodes = 12;

// The bytes that cp.async can take at a time, or 0.
int AsyncAlignment(const GpuSchedule& schedule, const GpuNest& nest, const GpuOperand& operand) {
  const Kernel& kernel = *schedule.kernel;
  if (!operand.plain || kernel.reduction() == nullptr) return 0;
  // It pads with zeros, which only a sum can take.
  const bool pads = (kernel.reduced_axes() & ~nest.even) != 0;
  if (pads && kernel.Is<Contract>() && kernel.reduction()->monoid != Monoid::kSum) return 0;
  const int line = LineAxisOf(operand);
  const std::vector<Flow> flows =
      FlowsAlong(schedule.graph, line, Has(nest.aligned, line) ? nest.lanes : 0);
  const Node& load = schedule.graph[operand.plain->load];
  if (!flows[load.operands[0]].IsContiguous() ||
      !std::ranges::all_of(operand.plain->conditions,
                           [&](NodeId id) { return flows[id].IsUniform(); }))
    return 0;
  const int bytes =
      Alignment(schedule, nest, line).MultipleOf(load.index, load.dtype, load.operands[0]) * 16 /
      nest.lanes;
  return bytes >= 4 ? bytes : 0;
}

// TMA clips a box to its tensor, and not to the cube's share.
bool EndsOnlyAtExtent(const GpuSchedule& schedule, const GpuNest& nest, int axis) {
  const Launcher& launcher = schedule.launcher;
  return !launcher.IsCut(axis) || launcher.Edge(axis) % nest.block[axis] == 0;
}

// A box whose rows lie along `inner`, which only its last axis may span, and follow each other
// along `outer`.
std::optional<TensorMap> MapOf(const GpuSchedule& schedule, const GpuNest& nest,
                               TensorAccess access, const std::vector<int64_t>& edges,
                               const AxisOrder& inner, const AxisOrder& outer) {
  if (ProductOn(edges, inner) != edges[inner.back()]) return std::nullopt;
  std::vector<int64_t> box(schedule.kernel->rank(), 1);
  for (const int axis : outer) box[axis] = edges[axis];
  box[inner.back()] =
      std::min<int64_t>(edges[inner.back()], kPanelBytes * 8 / BitsOf(access.dtype));
  AxisOrder order = {inner.back()};
  order.insert(order.end(), outer.rbegin(), outer.rend());
  return MakeTensorMap(schedule, access, schedule.kernel->slots[access.slot], order, box);
}

std::optional<TensorMap> OperandMap(const GpuSchedule& schedule, const GpuNest& nest,
                                    const GpuOperand& operand) {
  if (operand.alignment != 16 || !operand.plain || !operand.linear || operand.axes.empty() ||
      !std::ranges::all_of(operand.depth,
                           [&](int axis) { return EndsOnlyAtExtent(schedule, nest, axis); }))
    return std::nullopt;
  const Node& load = schedule.graph[operand.plain->load];
  return MapOf(schedule, nest,
               {.slot = load.index, .dtype = load.dtype, .position = load.operands[0]}, nest.block,
               operand.by_depth ? operand.depth : operand.axes,
               operand.by_depth ? operand.axes : operand.depth);
}

std::optional<TensorMap> ResultMap(const GpuSchedule& schedule, const GpuNest& nest,
                                   const GpuStaging& staging) {
  const Graph& graph = schedule.graph;
  const Store& store = schedule.kernel->store();
  const AxisOrder& rows = staging.rows().axes;
  const AxisOrder& columns = staging.columns().axes;
  // Its epilogue is unrolled for every sum, so must be short.
  const std::vector<NodeId> epilogue = graph.Reach({store.value});
  const auto is_long = [&](NodeId id) {
    const Op op = graph[id].op;
    return op == Op::kFunction || op == Op::kPower || op == Op::kFloorDivide || op == Op::kModulo ||
           op == Op::kDivide;
  };
  const int bits = BitsOf(store.dtype);
  if (schedule.kernel->stores.size() > 1 || graph[store.value].axes != 0 ||
      epilogue.size() > kMostFinishNodes || std::ranges::any_of(epilogue, is_long) ||
      !graph.IsTrue(store.inside) || !graph.IsTrue(store.wanted) || store.update ||
      (bits != 16 && bits != 32) || schedule.launcher.partials() > 0 || staging.sharers > 1 ||
      nest.block[rows.back()] < 16 || nest.block[columns.back()] < staging.plane_columns ||
      schedule.launcher.size(columns.back()) * bits % 128 != 0 ||
      !std::ranges::all_of(
          nest.results, [&](int axis) { return EndsOnlyAtExtent(schedule, nest, axis); }))
    return std::nullopt;
  std::vector<int64_t> edges(schedule.kernel->rank(), 1);
  edges[rows.back()] = kChunkRows;
  edges[columns.back()] = staging.plane_columns;
  return MapOf(schedule, nest,
               {.slot = store.slot, .dtype = store.dtype, .position = store.position}, edges,
               columns, rows);
}

bool UsesTma(const Stated& stated, const GpuStaging& staging) {
  return staging.about_leaf().has_fillers &&
         (stated.delivery == Delivery::kAuto || stated.delivery == Delivery::kTma);
}

int AddMap(std::optional<TensorMap> map, GpuLaunch& launch) {
  if (!map) return -1;
  launch.maps.push_back(*std::move(map));
  return static_cast<int>(launch.maps.size()) - 1;
}

}  // namespace

void ChooseDeliveries(const GpuSchedule& schedule, const Stated& stated, const Gpu& gpu,
                      const GpuNest& nest, GpuStaging& staging, GpuLaunch& launch) {
  if (stated.delivery == Delivery::kSync || gpu.architecture < kFirstWithAsyncCopies) return;
  for (GpuOperand& operand : staging.operands) {
    operand.alignment = AsyncAlignment(schedule, nest, operand);
    if (operand.alignment == 0 || !operand.plain) continue;
    operand.delivery = Delivery::kAsync;
    operand.linear = operand.plain->conditions.empty() &&
                     IsLinear(schedule.graph, schedule.graph[operand.plain->load].operands[0]);
    if (UsesTma(stated, staging)) operand.map = AddMap(OperandMap(schedule, nest, operand), launch);
    if (operand.map >= 0) operand.delivery = Delivery::kTma;
  }
}

int64_t ChooseStages(const GpuSchedule& schedule, const Stated& stated, const Gpu& gpu,
                     const GpuNest& nest, GpuStaging& staging, GpuLaunch& launch) {
  const auto all_are = [&](Delivery delivery) {
    return std::ranges::count(staging.operands, delivery, &GpuOperand::delivery) == 2;
  };

  const int64_t step_bytes = StepBytesOf(nest, staging);
  const int64_t chunks = DrainBytesOf(*schedule.kernel, nest, staging);
  if (!staging.about_leaf().has_fillers) {
    const int64_t room = SharedRoomOf(gpu, nest.resident);
    const int64_t least = 2 * step_bytes <= gpu.shared_bytes_per_cube ? 2 : 1;
    staging.stages = static_cast<int>(stated.stages.value_or(
        std::clamp<int64_t>(room / step_bytes, least, all_are(Delivery::kSync) ? 2 : 4)));
    staging.stages = static_cast<int>(std::min<int64_t>(staging.stages, staging.most_stages));
    return std::max(staging.stages * step_bytes, chunks);
  }

  // Lines that go through registers need all the fillers there can be.
  int64_t fillers = stated.fillers.value_or(all_are(Delivery::kTma) ? 1 : kMostFillers);
  if (std::ranges::count(staging.operands, Delivery::kSync, &GpuOperand::delivery) > 0)
    fillers = kMostFillers;
  staging.fillers = static_cast<int>(PowerOfTwoFrom(std::min(fillers, kMostFillers)));
  constexpr int64_t kMostStages = 6;
  const int64_t room =
      gpu.shared_bytes_per_cube - (kBarrierPairBytes * stated.stages.value_or(kMostStages));
  // Stores by TMA need twice the room of chunks, and give way to stated stages.
  if (UsesTma(stated, staging) && (stated.stages.value_or(1) * step_bytes) + (2 * chunks) <= room)
    staging.result_map = AddMap(ResultMap(schedule, nest, staging), launch);
  const int64_t drains = staging.result_map >= 0 ? 2 * chunks : chunks;
  staging.stages = static_cast<int>(
      stated.stages.value_or(std::clamp<int64_t>((room - drains) / step_bytes, 1, kMostStages)));
  staging.stages = static_cast<int>(std::min<int64_t>(staging.stages, staging.most_stages));
  staging.barriers_offset = static_cast<int>((staging.stages * step_bytes) + drains);
  return staging.barriers_offset + (kBarrierPairBytes * staging.stages);
}

}  // namespace tilepool
