#include "core/schedule/cuda/drain.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/cuda/tensor_map.h"

namespace tilepool {
namespace {

constexpr size_t kMostFinishNodes = 12;
constexpr int64_t kMostDrainedTogether = 32;  // Of a thread's results.
constexpr int64_t kMostUnrolledDrain = 1024;  // Nodes times those.

// Whether it is a function whose code is short, and has no branch.
bool IsActivation(const Node& node) {
  if (node.op != Op::kFunction) return false;
  const std::string_view name = kFunctions[node.index];
  return name == "gelu" || name == "tanh" || name == "exp";
}

// Whether the epilogue can take the sums where tensor cores leave them, as PairedLanes. It is then
// unrolled for every sum, so must be short. A plain product with few loads has the registers for
// one activation, and for one load of each result, such as a residual's.
bool TakesSumsInPlace(const GpuSchedule& schedule) {
  const Graph& graph = schedule.graph;
  const GpuStaging& staging = schedule.nest.staging();
  const int line = staging.columns().axes.back();
  const std::vector<Flow> flows = FlowsAlong(graph, line);
  const std::vector<NodeId> nodes =
      graph.Reach({schedule.kernel->store().value}, [&](NodeId id) { return graph[id].IsLoad(); });
  const auto loads = std::ranges::count_if(nodes, [&](NodeId id) { return graph[id].IsLoad(); });
  int activations = schedule.kernel->Is<Contract>() && staging.group == 0 && loads <= 2 ? 1 : 0;
  int residuals = Has(schedule.nest.even, line) ? activations : 0;  // Masks take registers too.
  const auto suits = [&](NodeId id) {
    const Node& node = graph[id];
    if (IsActivation(node)) return activations-- > 0;
    if (!node.IsLoad()) {
      return node.op != Op::kFunction && node.op != Op::kPower && node.op != Op::kFloorDivide &&
             node.op != Op::kModulo && node.op != Op::kDivide &&
             (node.op != Op::kAxis || node.index != line);
    }
    const NodeId position = node.operands[0];
    if (!graph.IsTrue(node.operands[1]) || !IsLinear(graph, position)) return false;
    if (flows[position].IsUniform()) return true;
    if (!flows[position].IsContiguous() || BitsOf(node.dtype) < 8) return false;
    return (node.axes & SetOf(staging.rows().axes)) == 0 ||
           (BitsOf(node.dtype) <= 16 && residuals-- > 0);
  };
  return nodes.size() <= kMostFinishNodes && std::ranges::all_of(nodes, suits);
}

std::optional<TensorMap> ResultMap(const GpuSchedule& schedule) {
  const Graph& graph = schedule.graph;
  const GpuNest& nest = schedule.nest;
  const GpuStaging& staging = nest.staging();
  const Store& store = schedule.kernel->store();
  const AxisOrder& rows = staging.rows().axes;
  const AxisOrder& columns = staging.columns().axes;
  const int bits = BitsOf(store.dtype);
  if (rows.empty() || columns.empty() || schedule.kernel->stores.size() > 1 ||
      schedule.kernel->HasSeveralTotals() || !TakesSumsInPlace(schedule) ||
      !graph.IsTrue(store.inside) || !graph.IsTrue(store.wanted) || store.update ||
      (bits != 16 && bits != 32) || schedule.launcher.partials() > 0 || staging.sharers > 1 ||
      nest.block[rows.back()] < kChunkRows || nest.block[columns.back()] < staging.plane_columns ||
      schedule.launcher.size(columns.back()) * bits % 128 != 0 ||
      !std::ranges::all_of(
          nest.results, [&](int axis) { return EndsOnlyAtExtent(schedule, axis); }))
    return std::nullopt;
  std::vector<int64_t> edges(schedule.kernel->rank(), 1);
  edges[rows.back()] = kChunkRows;
  edges[columns.back()] = staging.plane_columns;
  return MapOf(schedule, {.slot = store.slot, .dtype = store.dtype, .position = store.position},
               edges, columns, rows);
}

// Such as a residual's.
std::vector<NodeId> LoadsOfEachResult(const GpuSchedule& schedule) {
  const Graph& graph = schedule.graph;
  const GpuStaging& staging = schedule.nest.staging();
  const std::vector<Flow> flows = FlowsAlong(graph, staging.columns().axes.back());
  std::vector<NodeId> loads = graph.Reach(schedule.kernel->StoreRoots());
  std::erase_if(loads, [&](NodeId id) {
    const Node& node = graph[id];
    return !node.IsLoad() || !graph.IsTrue(node.operands[1]) ||
           !flows[node.operands[0]].IsContiguous() || !IsLinear(graph, node.operands[0]) ||
           (node.axes & SetOf(staging.rows().axes)) == 0;
  });
  return loads;
}

}  // namespace

bool UsesTma(const Stated& stated, const GpuStaging& staging) {
  return staging.about_leaf().has_fillers &&
         (stated.delivery == Delivery::kAuto || stated.delivery == Delivery::kTma);
}

void TryStoringByTma(GpuSchedule& schedule) {
  schedule.nest.staging().result_map = AddMap(ResultMap(schedule), schedule.launch);
}

void ChooseDrain(GpuSchedule& schedule, const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  const GpuNest& nest = schedule.nest;
  GpuStaging& staging = schedule.nest.staging();
  const AxisOrder& columns = staging.columns().axes;
  if (staging.columns().is_absent || columns.empty()) return;
  const GpuLeaf& leaf = staging.about_leaf();
  if (Has(nest.whole_lines, columns.back())) {
    // Without fillers, two cubes share the registers, and one's drain overlaps the other's
    // products.
    const int64_t most =
        kMostDrainedTogether / (leaf.has_fillers && !kernel.HasSeveralTotals() ? 1 : 2);
    const int64_t results = std::min<int64_t>(
        most, kMostUnrolledDrain / std::ssize(schedule.graph.Reach(kernel.StoreRoots())));
    staging.drain_lines = static_cast<int>(
        std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(results / nest.lanes, 1))));
  }
  if (!kernel.Is<Contract>()) return;
  if (leaf.has_fillers && schedule.launcher.partials() == 0)
    staging.prefetched = LoadsOfEachResult(schedule);
  if (leaf.on_tensor_cores && staging.sharers == 1 && !staging.merges_in_groups &&
      schedule.launcher.tiles() < gpu.multiprocessors * int64_t{2}) {
    staging.merge_members =
        staging.plane_rows / leaf.warps / kChunkRows * (staging.plane_columns / kChunkColumns);
  }
}

}  // namespace tilepool
