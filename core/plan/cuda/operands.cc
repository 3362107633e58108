#include "core/plan/cuda/operands.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/plan/cost.h"
#include "core/plan/precision.h"

namespace tilepool {
namespace {

constexpr int kFirstWithFp8 = 89;

using Types = std::array<Dtype, 2>;

std::optional<Types> EachOf(const std::array<GpuOperand, 2>& operands, Types choices, auto fits) {
  Types types{};
  for (int i = 0; i < 2; ++i) {
    const auto type =
        std::ranges::find_if(choices, [&](Dtype one) { return fits(operands[i].node, one); });
    if (type == choices.end()) return std::nullopt;
    types[i] = *type;
  }
  return types;
}

// The narrowest types in which tensor cores may take the operands. f32 stands for TF32.
std::optional<Types> TensorCoreTypes(const Kernel& kernel,
                                     const std::array<GpuOperand, 2>& operands,
                                     const Setting& setting, const Gpu& gpu) {
  const Graph& graph = kernel.graph;
  if (!kernel.reduction || kernel.reduction->monoid != Monoid::kSum) return std::nullopt;
  if (kernel.reduction->type == Dtype::kI32) {
    return EachOf(operands, {Dtype::kI8, Dtype::kU8}, [&](NodeId node, Dtype type) {
      return graph[node].range.Within(Range::Of(type));
    });
  }
  if (kernel.reduction->type != Dtype::kF32) return std::nullopt;
  const auto eight_bits =
      EachOf(operands, {Dtype::kF8e4m3, Dtype::kF8e5m2},
             [&](NodeId node, Dtype type) { return IsExactIn(graph, node, type); });
  if (eight_bits && gpu.architecture >= kFirstWithFp8) return eight_bits;
  const NodeId rows = operands[0].node;
  const NodeId columns = operands[1].node;
  for (const Dtype type : {Dtype::kBf16, Dtype::kF16}) {
    if (MayTake(graph, rows, columns, type) && MayTake(graph, columns, rows, type))
      return Types{type, type};
  }
  return setting.tf32 ? std::optional(Types{Dtype::kF32, Dtype::kF32}) : std::nullopt;
}

Leaf BestLeaf(const Graph& graph, AxisSet row_axes, const Stated& stated, const Gpu& gpu) {
  double rows = 1;  // That a plane could have.
  for (const int axis : Members(row_axes)) {
    int64_t edge = graph.axes()[axis].typical();
    for (const int64_t limit : {stated.box[axis], stated.planes[axis]})
      edge = limit > 0 ? std::min(edge, limit) : edge;
    rows *= static_cast<double>(edge);
  }
  const auto has = [&](Leaf leaf) { return std::ranges::count(gpu.leaves, leaf) > 0; };
  // Stated levels keep the leaf whose planes and units they fit.
  if (stated.has_units && !stated.has_planes) return Leaf::kFma;
  if (has(Leaf::kWgmma) && (rows > 32 || !has(Leaf::kMma))) return Leaf::kWgmma;
  return has(Leaf::kMma) ? Leaf::kMma : Leaf::kFma;
}

std::optional<PlainLoad> PlainLoadOf(const Graph& graph, const GpuOperand& operand) {
  PlainLoad plain{.load = operand.node};
  for (; graph[plain.load].op == Op::kSelect; plain.load = graph[plain.load].operands[1]) {
    const Node& otherwise = graph[graph[plain.load].operands[2]];
    if (otherwise.op != Op::kConstant || otherwise.bits != 0) return std::nullopt;
    plain.conditions.push_back(graph[plain.load].operands[0]);
  }
  const Node& load = graph[plain.load];
  if (!load.IsLoad() || load.dtype != operand.dtype) return std::nullopt;
  if (!graph.IsTrue(load.operands[1])) plain.conditions.push_back(load.operands[1]);
  return plain;
}

// Orders the reduced axes, and says along what each operand's lines run.
void ChooseDirections(const Kernel& kernel, GpuNest& nest, GpuStaging& staging) {
  // Tensor cores can transpose only 16-bit types.
  const bool transposes = staging.leaf == Leaf::kFma || BitsOf(staging.operands[0].dtype) == 16;
  const auto cost = [&](const GpuOperand& operand, int axis) {
    return FindCheapestLine(kernel, {operand.node}, Only(axis), nest.lanes).cost;
  };
  int depth_axis = -1;
  double least = HUGE_VAL;
  for (const int axis : Members(kernel.reduced_axes())) {
    double total = 0;
    for (const GpuOperand& operand : staging.operands)
      total +=
          std::min(cost(operand, axis), transposes ? cost(operand, operand.axes.back()) : HUGE_VAL);
    if (total <= least) std::tie(least, depth_axis) = std::pair(total, axis);
  }
  nest.reduced = OrderWith(kernel.reduced_axes(), depth_axis);
  for (GpuOperand& operand : staging.operands) {
    const bool lies_along_width = cost(operand, operand.axes.back()) < cost(operand, depth_axis);
    operand.by_depth = !lies_along_width || !transposes;
    operand.width_first = lies_along_width && !transposes;
    operand.plain = PlainLoadOf(kernel.graph, operand);
  }
}

}  // namespace

bool ChooseOperands(const Kernel& kernel, const Stated& stated, const Setting& setting,
                    GpuNest& nest) {
  if (!kernel.contraction || !kernel.reduction || !setting.target.gpu) return false;
  const Graph& graph = kernel.graph;
  const Contraction& contraction = *kernel.contraction;
  GpuStaging staging{.leaf = stated.leaf};
  auto& [rows, columns] = staging.operands;
  rows.node = contraction.rows;
  columns.node = contraction.columns;
  std::array<AxisSet, 2> own = {contraction.row_axes, contraction.column_axes};

  // Results leave in lines along the columns.
  const int store_axis = FindCheapestLine(kernel, {}, own[0] | own[1], 8).axis;
  if (Has(own[0], store_axis)) {
    std::swap(rows.node, columns.node);
    std::swap(own[0], own[1]);
  }

  std::optional<Types> types =
      TensorCoreTypes(kernel, staging.operands, setting, *setting.target.gpu);
  if (staging.leaf == Leaf::kAuto) {
    staging.leaf = types ? BestLeaf(graph, own[0], stated, *setting.target.gpu) : Leaf::kFma;
  }
  if (staging.leaf == Leaf::kFma) types = {kernel.reduction->type, kernel.reduction->type};
  if (!types) return false;
  rows.dtype = (*types)[0];
  columns.dtype = (*types)[1];
  nest.lanes = 128 / BitsOf(rows.dtype);

  rows.axes = OrderWith(own[0], FindCheapestLine(kernel, {rows.node}, own[0], nest.lanes).axis);
  columns.axes = OrderWith(own[1], store_axis);
  nest.results = OrderWith(kernel.result_axes(), -1);

  ChooseDirections(kernel, nest, staging);
  nest.staging = std::move(staging);
  return true;
}

int LineAxisOf(const GpuNest& nest, const GpuOperand& operand) {
  return (operand.by_depth ? nest.reduced : operand.axes).back();
}

}  // namespace tilepool
