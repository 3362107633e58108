#include "core/schedule/cuda/operands.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/arithmetic.h"
#include "core/ir/analysis/precision.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/cuda/codes.h"
#include "core/schedule/cuda/scales.h"

namespace tilepool {
namespace {

using Types = std::array<Dtype, 2>;

using Pair = std::array<NodeId, 2>;

std::optional<Types> EachOf(Pair nodes, Types choices, auto fits) {
  Types types{};
  for (int i = 0; i < 2; ++i) {
    const auto type = std::ranges::find_if(choices, [&](Dtype one) { return fits(nodes[i], one); });
    if (type == choices.end()) return std::nullopt;
    types[i] = *type;
  }
  return types;
}

// The first 16-bit type that `fits`, for both operands.
std::optional<Types> BothOf(auto fits) {
  for (const Dtype type : {Dtype::kBf16, Dtype::kF16}) {
    if (fits(type)) return Types{type, type};
  }
  return std::nullopt;
}

std::optional<Types> EightBitTypes(const Graph& graph, Pair nodes, const Gpu& gpu) {
  if (graph[nodes[0]].kind == Kind::kInteger) {
    return EachOf(nodes, {Dtype::kI8, Dtype::kU8}, [&](NodeId node, Dtype type) {
      return graph[node].range.Within(Range::Of(type));
    });
  }
  if (gpu.architecture < kFirstWithFp8) return std::nullopt;
  return EachOf(nodes, {Dtype::kF8e4m3, Dtype::kF8e5m2},
                [&](NodeId node, Dtype type) { return IsExactIn(graph, node, type); });
}

std::optional<Types> SixteenBitTypes(const Graph& graph, Pair nodes) {
  const auto may_take = [&](int i, Dtype type) {
    return MayTake(graph, nodes[i], nodes[1 - i], type) ||
           (type == Dtype::kBf16 && IsShortProduct(graph, nodes[i]));
  };
  return BothOf([&](Dtype type) { return may_take(0, type) && may_take(1, type); });
}

// Whether the tensor cores take the operands' 4-bit codes and their scales as they are. If so, it
// gives the operands those, and narrows `depth` to the axis that they lie along.
bool TakesBlockScales(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu,
                      GpuStaging& staging, AxisSet& depth) {
  if (!HasBlockScales(gpu.architecture)) return false;
  for (const int axis : Members(depth)) {
    const auto rows = AsCodedLoad(schedule, staging.rows().node, axis, Dtype::kBf16, stated);
    const auto columns = AsCodedLoad(schedule, staging.columns().node, axis, Dtype::kBf16, stated);
    if (!rows || !columns) continue;
    const int group = ScaleGroupOf(schedule.graph, *rows);
    if (group == 0 || group != ScaleGroupOf(schedule.graph, *columns)) continue;
    staging.operands.front().coded = rows;
    staging.operands.back().coded = columns;
    for (GpuOperand& operand : staging.operands) operand.scale_group = group;
    depth = Only(axis);
    return true;
  }
  return false;
}

// The narrowest types in which tensor cores may take the operands. f32 stands for TF32. Where that
// needs their scales taken out, it does so, and narrows `depth` to the axis that groups lie along.
std::optional<Types> TensorCoreTypes(GpuSchedule& schedule, const Stated& stated,
                                     const Setting& setting, const Gpu& gpu, GpuStaging& staging,
                                     AxisSet& depth) {
  const Kernel& kernel = *schedule.kernel;
  Graph& graph = schedule.graph;
  const Pair whole = {staging.rows().node, staging.columns().node};
  if (kernel.reduction() == nullptr || kernel.reduction()->monoid != Monoid::kSum)
    return std::nullopt;
  if (kernel.reduction()->type == Dtype::kI32) return EightBitTypes(graph, whole, gpu);
  if (kernel.reduction()->type != Dtype::kF32) return std::nullopt;
  if (TakesBlockScales(schedule, stated, gpu, staging, depth))
    return Types{Dtype::kF4e2m1, Dtype::kF4e2m1};
  if (const auto types = EightBitTypes(graph, whole, gpu)) {
    staging.group = kMostGroup;
    return types;
  }

  const std::optional<Types> rounded = SixteenBitTypes(graph, whole);
  if (const std::optional<BlockScales> split = FindBlockScales(schedule, whole, stated)) {
    const Pair codes = split->integers.value_or(split->codes);
    const std::optional<Types> narrow = EightBitTypes(graph, codes, gpu);
    const std::optional<Types> wide = rounded ? std::nullopt : SixteenBitTypes(graph, split->codes);
    if (narrow || wide) {
      for (int i = 0; i < 2; ++i) {
        staging.operands[i].node = (narrow ? codes : split->codes)[i];
        staging.operands[i].scale = split->scales[i];
      }
      staging.group = split->group;
      depth = Only(split->axis);
      return narrow ? narrow : wide;
    }
  }
  if (rounded || !setting.tf32) return rounded;
  return Types{Dtype::kF32, Dtype::kF32};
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

// `axes`, with the one last along which `node` is cheapest.
AxisOrder OrderFor(const GpuSchedule& schedule, NodeId node, AxisSet axes, int lanes) {
  return axes == 0 ? AxisOrder()
                   : OrderWith(axes, FindCheapestLine(schedule, {node}, axes, lanes).axis);
}

// Orders the axes `depth` of a product, with one of `choices` last, and says along what each
// operand's lines run. Those that `transposes` is false of run along the depth.
void ChooseDirections(const GpuSchedule& schedule, absl::Span<GpuOperand> operands, AxisSet depth,
                      AxisSet choices, int lanes, auto transposes) {
  const auto cost = [&](const GpuOperand& operand, int axis) {
    return FindCheapestLine(schedule, {operand.node}, Only(axis), lanes).cost;
  };
  const auto cost_by_width = [&](const GpuOperand& operand) {
    return operand.axes.empty() ? HUGE_VAL : cost(operand, operand.axes.back());
  };
  int depth_axis = 0;
  double least = HUGE_VAL;
  for (const int axis : Members(choices)) {
    double total = 0;
    for (const GpuOperand& operand : operands)
      total +=
          std::min(cost(operand, axis), transposes(operand) ? cost_by_width(operand) : HUGE_VAL);
    if (total <= least) std::tie(least, depth_axis) = std::pair(total, axis);
  }
  for (GpuOperand& operand : operands) {
    const bool lies_along_width = cost_by_width(operand) < cost(operand, depth_axis);
    operand.depth = OrderWith(depth, depth_axis);
    operand.by_depth = !lies_along_width || !transposes(operand);
    operand.width_first = lies_along_width && !transposes(operand);
    operand.plain = PlainLoadOf(schedule.graph, operand);
  }
}

}  // namespace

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

bool ChooseOperands(GpuSchedule& schedule, const Stated& stated, const Setting& setting,
                    GpuNest& nest) {
  const Kernel& kernel = *schedule.kernel;
  const auto* contract = kernel.As<Contract>();
  if (contract == nullptr || !setting.target.gpu) return false;
  const Gpu& gpu = *setting.target.gpu;
  const Contraction& contraction = contract->product;
  GpuStaging staging{.leaf = stated.leaf,
                     .operands = {{.node = contraction.rows}, {.node = contraction.columns}}};
  GpuOperand& rows = staging.operands.front();
  GpuOperand& columns = staging.operands.back();
  std::array<AxisSet, 2> own = {contraction.row_axes, contraction.column_axes};

  // Results leave in lines along the columns.
  const int store_axis = FindCheapestLine(schedule, {}, own[0] | own[1], 8).axis;
  if (store_axis >= 0 && Has(own[0], store_axis)) {
    std::swap(rows.node, columns.node);
    std::swap(own[0], own[1]);
  }

  if (staging.leaf == Leaf::kAuto) staging.leaf = BestLeaf(schedule.graph, own[0], stated, gpu);
  AxisSet depth_choices = kernel.reduced_axes();
  std::optional<Types> types;
  if (staging.leaf != Leaf::kFma)
    types = TensorCoreTypes(schedule, stated, setting, gpu, staging, depth_choices);
  if (!types) {
    if (stated.NeedsTensorCores()) return false;
    staging.leaf = Leaf::kFma;
    types = {contract->reduction.type, contract->reduction.type};
  }
  rows.dtype = (*types)[0];
  columns.dtype = (*types)[1];
  // A stage of 4-bit codes is filled in pieces, so lines are only for the results.
  nest.lanes = 128 / (rows.scale_group > 0 ? 16 : BitsOf(rows.dtype));

  rows.axes = OrderFor(schedule, rows.node, own[0], nest.lanes);
  columns.axes = OrderWith(own[1], store_axis);
  // Tensor cores can transpose only 16-bit types.
  const bool transposes = staging.leaf == Leaf::kFma || BitsOf(rows.dtype) == 16;
  ChooseDirections(schedule, absl::MakeSpan(staging.operands), kernel.reduced_axes(), depth_choices,
                   nest.lanes, [&](const GpuOperand&) { return transposes; });
  for (GpuOperand& operand : staging.operands) {
    if (staging.leaf != Leaf::kFma && staging.group == 0 && operand.by_depth && !operand.coded)
      operand.coded =
          AsCodedLoad(schedule, operand.node, operand.depth.back(), operand.dtype, stated);
  }
  nest.results = OrderWith(kernel.result_axes(), -1);
  nest.reduced = rows.depth;
  nest.main_loop = std::move(staging);
  return true;
}

bool SuitsWgmma(const Graph& graph, const Pairwise& pairwise) {
  constexpr int64_t kMostDepth = 512;  // That leaves shared memory room for 64 rows.
  int64_t depth = 0;
  for (const Pairwise::Dot& dot : pairwise.dots) {
    int64_t points = 1;
    for (const int axis : Members(dot.depth_axes))
      points *= PowerOfTwoFrom(graph.axes()[axis].extent);
    depth += points;
  }
  return pairwise.use == Pairwise::Use::kSoftmax || (pairwise.has_values() && depth <= kMostDepth);
}

bool ChoosePairwiseOperands(const GpuSchedule& schedule, const Pairwise& pairwise,
                            const Stated& stated, const Gpu& gpu, GpuNest& nest) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  GpuStaging staging{.leaf = stated.leaf};
  std::vector<GpuOperand>& operands = staging.operands;
  // Tensor cores take all of its products, or none.
  std::vector<std::optional<Types>> types;
  for (const auto& [measure, queries, keys, depth] : pairwise.dots) {
    operands.insert(operands.end(), {{.node = queries}, {.node = keys}});
    types.push_back(measure == Measure::kProduct ? SixteenBitTypes(graph, {queries, keys})
                                                 : std::nullopt);
  }
  GpuOperand& values = operands.emplace_back(
      GpuOperand{.node = pairwise.has_values() ? pairwise.reduction.term : operands[1].node,
                 .is_absent = !pairwise.has_values()});
  const auto values_have = [&](Dtype type) {
    return std::ranges::all_of(pairwise.reduction.Terms(),
                               [&](NodeId id) { return HasType(graph, id, type); }) &&
           pairwise.MayRoundWeights(graph);
  };
  types.push_back(values.is_absent ? types.front() : BothOf(values_have));
  const bool narrow =
      graph.real() == Dtype::kF32 && std::ranges::count(types, std::optional<Types>()) == 0;
  if (!narrow && stated.NeedsTensorCores()) return false;
  if (staging.leaf == Leaf::kAuto)
    staging.leaf = narrow ? BestLeaf(graph, pairwise.row_axes, stated, gpu) : Leaf::kFma;
  if (staging.leaf == Leaf::kWgmma && !SuitsWgmma(graph, pairwise))
    staging.leaf = std::ranges::count(gpu.leaves, Leaf::kMma) > 0 ? Leaf::kMma : Leaf::kFma;
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i].dtype =
        staging.leaf == Leaf::kFma ? graph.real() : types[i / 2].value_or(Types()).front();

  nest.lanes = 128 / BitsOf(values.dtype);
  if (!values.is_absent)
    values.axes = OrderFor(schedule, values.node, pairwise.column_axes, nest.lanes);
  ChooseDirections(schedule, {&values, 1}, pairwise.key_axes, pairwise.key_axes, nest.lanes,
                   [](const GpuOperand&) { return true; });
  if (values.is_absent) {
    values.plain.reset();
    values.by_depth = true;
  }
  const AxisOrder rows = OrderFor(schedule, operands[0].node, pairwise.row_axes, nest.lanes);
  for (size_t dot = 0; dot < pairwise.dots.size(); ++dot) {
    GpuOperand& queries = operands[2 * dot];
    queries.axes = rows;
    operands[(2 * dot) + 1].axes = values.depth;
    // All products must give a thread the same rows, and two dots the same keys. The weights' lines
    // run along the depth.
    const auto transposes = [&](const GpuOperand& operand) {
      return &operand != &queries && pairwise.dots.size() == 1;
    };
    const AxisSet depth = pairwise.dots[dot].depth_axes;
    ChooseDirections(schedule, {&queries, 2}, depth, depth, nest.lanes, transposes);
  }
  nest.results = OrderWith(kernel.result_axes(), -1);
  nest.reduced = values.depth;
  nest.main_loop = std::move(staging);
  return true;
}

int LineAxisOf(const GpuOperand& operand) {
  return (operand.by_depth ? operand.depth : operand.axes).back();
}

int64_t WidthOf(const GpuNest& nest, const GpuOperand& operand) {
  return operand.axes.empty() ? operand.least_width : ProductOn(nest.block, operand.axes);
}

int64_t BytesOf(const GpuNest& nest, const GpuOperand& operand) {
  if (operand.is_absent || operand.same_as) return 0;
  const int64_t points =
      SaturatingMultiply(WidthOf(nest, operand), ProductOn(nest.block, operand.depth));
  if (operand.scale_group > 0)
    return RoundUp((points / 2) + (points / operand.scale_group), kStageAlignment);
  return RoundUp(SaturatingMultiply(points, BitsOf(operand.dtype) / 8), kStageAlignment);
}

}  // namespace tilepool
