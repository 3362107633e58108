#include "core/schedule/cuda/coded.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/arithmetic.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/analysis/flow.h"
#include "core/ir/analysis/precision.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/codes.h"
#include "core/schedule/cuda/operands.h"

namespace tilepool {
namespace {

constexpr int kCodedLanes = 8;
constexpr int64_t kTurnDepth = int64_t{4} * kPieceCodes;  // A row has four threads.
constexpr int64_t kMostActivationRows = 64;  // Past this, decoding once into a stage is faster.
constexpr int64_t kMostPlaneCodes = 8192;    // In a step, which is 32 registers of each thread.
constexpr int64_t kMostCodedPlanes = 8;
constexpr int64_t kWarpsToFill = 16;  // A multiprocessor's, whose loads keep the memory busy.

// The weights and the activations, where `code` is a load that lies along `axis`.
std::optional<GpuStaging> SidesOf(GpuSchedule& schedule, NodeId code, int axis,
                                  const Stated& stated) {
  const Kernel& kernel = *schedule.kernel;
  Graph& graph = schedule.graph;
  std::vector<Factor> factors = FactorsOf(graph, kernel.reduction()->term);
  const std::vector<Flow> flows = FlowsAlong(graph, axis, kPieceCodes / 2);
  AxisSet own = graph[code].axes & kernel.result_axes();
  for (const Factor& factor : factors) {
    if (!flows[factor.node].IsUniform() &&
        std::ranges::count(graph.Reach({factor.node}), code) == 0)
      own &= ~graph[factor.node].axes;
  }
  const NodeId weights = ProductOf(graph, TakeReaders(graph, factors, own), Kind::kFloat);
  const NodeId activations = ProductOf(graph, factors, Kind::kFloat);
  const AxisSet columns = graph[activations].axes & ~graph[weights].axes & kernel.result_axes();
  for (const Dtype dtype : {Dtype::kBf16, Dtype::kF16}) {
    if (own == 0 || !MayTake(graph, weights, activations, dtype) ||
        !MayTake(graph, activations, weights, dtype))
      continue;
    const std::optional<CodedLoad> coded = AsCodedLoad(schedule, weights, axis, dtype, stated);
    if (!coded) continue;
    const AxisOrder depth = OrderWith(kernel.reduced_axes(), axis);
    GpuOperand few = {.node = activations,
                      .axes = OrderWith(columns, -1),
                      .depth = depth,
                      .least_width = 8,
                      .dtype = dtype};
    few.plain = PlainLoadOf(graph, few);
    return GpuStaging{.leaf = Leaf::kMma,
                      .skips_stages = true,
                      .operands = {{.node = weights,
                                    .axes = OrderWith(own, -1),
                                    .depth = depth,
                                    .dtype = dtype,
                                    .coded = coded},
                                   few}};
  }
  return std::nullopt;
}

std::optional<GpuStaging> FindSides(GpuSchedule& schedule, const Stated& stated) {
  const Kernel& kernel = *schedule.kernel;
  const Reduction* sum = kernel.reduction();
  if (sum == nullptr || !sum->IsFloatSum() || sum->type != Dtype::kF32 ||
      !kernel.graph.IsTrue(sum->kept))
    return std::nullopt;
  for (const NodeId id : kernel.graph.Reach({sum->term})) {
    const Node& load = kernel.graph[id];
    if (!load.IsLoad() || BitsOf(load.dtype) != 4) continue;
    for (const int axis : Members(load.axes & kernel.reduced_axes())) {
      if (auto staging = SidesOf(schedule, id, axis, stated)) return staging;
    }
  }
  return std::nullopt;
}

// The points that `edges` give `axes`, as a power of two within the limits; or else `otherwise`.
int64_t StatedOr(const OptionalEdges& edges, const AxisOrder& axes, int64_t least, int64_t most,
                 int64_t otherwise) {
  int64_t points = 0;
  for (const int axis : axes) {
    if (edges[axis] > 0) points = SaturatingMultiply(std::max<int64_t>(points, 1), edges[axis]);
  }
  return std::clamp(PowerOfTwoFrom(points > 0 ? points : otherwise), least, most);
}

}  // namespace

std::optional<Choice> ChooseCoded(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  if (std::ranges::count(gpu.leaves, Leaf::kMma) == 0 || stated.uncut || stated.has_units ||
      (stated.leaf != Leaf::kAuto && stated.leaf != Leaf::kMma) || stated.stages.value_or(1) > 1)
    return std::nullopt;
  std::optional<GpuStaging> found = FindSides(schedule, stated);
  if (!found) return std::nullopt;
  GpuNest nest = {.lanes = kCodedLanes,
                  .results = OrderWith(kernel.result_axes(), -1),
                  .reduced = found->rows().depth,
                  .block = std::vector<int64_t>(kernel.rank(), 1),
                  .main_loop = *std::move(found)};
  GpuStaging& staging = nest.staging();
  const AxisOrder& rows = staging.rows().axes;
  const AxisOrder& columns = staging.columns().axes;
  const std::vector<int64_t> extents = NominalExtents(kernel);
  if (ProductOn(extents, columns) > kMostActivationRows) return std::nullopt;

  // A taller plane shares each load of activations among more weights.
  const int64_t width = StatedOr(stated.box, columns, 8, 16, ProductOn(extents, columns));
  DoubleBlock(nest.block, extents, columns, width, width);
  const int64_t wanted = kWarpsToFill * gpu.multiprocessors;
  const int64_t depth = ProductOn(extents, nest.reduced);
  const auto tiles_of = [&](int64_t height) {
    return SaturatingMultiply(
        CeilDivide(ProductOn(extents, nest.results), height * ProductOn(extents, columns)),
        CeilDivide(ProductOn(extents, columns), width));
  };
  int64_t height = 4 * width;
  while (height > 16 && tiles_of(height) < wanted / 2 / kMostCodedPlanes) height /= 2;
  height = StatedOr(stated.planes, rows, 16, 64, height);
  const int64_t plane_depth =
      StatedOr(stated.planes, nest.reduced, kTurnDepth,
               std::min(2 * kTurnDepth, kMostPlaneCodes / height), width == 8 ? depth : 0);
  const int64_t most_sharers =
      std::min(kMostCodedPlanes, PowerOfTwoFrom(CeilDivide(depth, plane_depth)));
  const int64_t sharers =
      StatedOr(stated.box, nest.reduced, plane_depth, most_sharers * plane_depth,
               CeilDivide(wanted, tiles_of(height)) * plane_depth) /
      plane_depth;
  const int64_t all_rows =
      StatedOr(stated.box, rows, height, kMostCodedPlanes / sharers * height, 4 * height / sharers);
  DoubleBlock(nest.block, extents, rows, all_rows, all_rows);
  nest.block[nest.reduced.back()] = kPieceCodes;
  DoubleBlock(nest.block, extents, nest.reduced, sharers * plane_depth, 0);

  staging.plane_rows = static_cast<int>(height);
  staging.plane_columns = static_cast<int>(WidthOf(nest, staging.columns()));
  staging.sharers = static_cast<int>(sharers);
  staging.planes = static_cast<int>(all_rows / height * sharers);
  nest.threads = staging.planes * kWarpThreads;
  nest.resident = static_cast<int>(kWarpsToFill / staging.planes);
  Choice choice = {.outer = nest.block,
                   .planes = OptionalEdges(kernel.rank()),
                   .units = OptionalEdges(kernel.rank())};
  TakePart(nest.block, rows, height, choice.planes);
  TakePart(nest.block, nest.reduced, plane_depth, choice.planes);
  choice.splits = std::min(wanted / 2 / staging.planes / BlocksOn(kernel, nest.block, nest.results),
                           BlocksOn(kernel, nest.block, nest.reduced) / 2);
  choice.nest = std::move(nest);
  return choice;
}

}  // namespace tilepool
