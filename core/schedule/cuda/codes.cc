#include "core/schedule/cuda/codes.h"

#include <algorithm>
#include <vector>

#include "core/ir/analysis/factors.h"
#include "core/ir/analysis/flow.h"
#include "core/ir/analysis/precision.h"
#include "core/schedule/cuda/alignment.h"

namespace tilepool {
namespace {

constexpr int kLeastCodeGroup = 16;
constexpr Range kSmallZeros = {.low = -64, .high = 64};
constexpr Range kExactZeros = {.low = -256, .high = 256};

// Fills in the zero point, if `value` is an integer code less one that is the same in its group.
bool TakeZero(Graph& graph, NodeId value, const std::vector<Flow>& flows, Dtype dtype,
              CodedLoad& coded) {
  const auto is_code = [&](NodeId id) {
    return id == coded.load ||
           (graph[id].op == Op::kToFloat && graph[id].operands[0] == coded.load);
  };
  if (graph[coded.load].kind != Kind::kInteger) return false;
  if (is_code(value)) return true;
  const Node sum = graph[graph[value].op == Op::kToFloat ? graph[value].operands[0] : value];
  if (sum.op != Op::kSubtract && sum.op != Op::kAdd) return false;
  const int side = sum.op == Op::kAdd && is_code(sum.operands[1]) ? 1 : 0;
  const NodeId other = sum.operands[1 - side];
  if (!is_code(sum.operands[side]) || !flows[other].IsUniform()) return false;
  const bool is_integer = sum.kind == Kind::kInteger;
  const bool is_exact = graph[other].op == Op::kConstant && !is_integer
                            ? RoundTo(dtype, graph[other].real()) == graph[other].real()
                            : IsExactIn(graph, other, dtype);
  if (is_integer ? !graph[other].range.Within(kExactZeros) : !is_exact) return false;
  coded.zero_is_small = is_integer && graph[other].range.Within(kSmallZeros);
  coded.zero = graph.Promote(other, Kind::kFloat);
  if (sum.op == Op::kAdd) coded.zero = graph.Make(Op::kNegate, {coded.zero});
  return true;
}

// Whether `value` is a function of the code alone, which every code may be put through.
bool IsEntry(const Graph& graph, NodeId value, NodeId code, Dtype dtype) {
  const std::vector<NodeId> nodes = graph.Reach({value}, [&](NodeId id) { return id == code; });
  // An entry is rounded before it is scaled, and f16 may lack the range for that.
  return (dtype == Dtype::kBf16 || IsExactIn(graph, value, dtype)) &&
         std::ranges::none_of(nodes, [&](NodeId id) {
           return id != code && (graph[id].op == Op::kAxis || graph[id].op == Op::kCheckedLoad);
         });
}

// In bytes, or 0 if a piece may start within one.
int PieceAlignment(const GpuSchedule& schedule, const Node& load, int axis) {
  const GpuNest pieces = {.lanes = kPieceCodes, .aligned = Only(axis)};
  return Alignment(schedule, pieces, axis).MultipleOf(load.index, load.dtype, load.operands[0]) / 2;
}

std::optional<CodedLoad> InGroups(GpuSchedule& schedule, std::vector<Factor> factors, int axis,
                                  int group, Dtype dtype) {
  Graph& graph = schedule.graph;
  CodedLoad coded = {.zero = graph.Float(0), .group = group};
  const std::vector<Flow> flows = FlowsAlong(graph, axis, group);
  const std::vector<Flow> in_piece = FlowsAlong(graph, axis, kPieceCodes);
  const auto varies = [&](NodeId id) { return !flows[id].IsUniform(); };
  const auto found = std::ranges::find_if(factors, varies, &Factor::node);
  if (std::ranges::count_if(factors, varies, &Factor::node) != 1 || found->divides)
    return std::nullopt;
  const NodeId value = found->node;
  factors.erase(found);

  const std::vector<NodeId> nodes = graph.Reach({value});
  const auto code = std::ranges::find_if(nodes, [&](NodeId id) {
    const Node& node = graph[id];
    return node.IsLoad() && BitsOf(node.dtype) == 4 && in_piece[node.operands[0]].IsContiguous() &&
           in_piece[node.operands[1]].IsUniform();
  });
  if (code == nodes.end()) return std::nullopt;
  coded.load = *code;
  coded.alignment = PieceAlignment(schedule, graph[*code], axis);
  if (!TakeZero(graph, value, flows, dtype, coded)) coded.entry = value;
  if (coded.alignment == 0 || (coded.entry && !IsEntry(graph, value, *code, dtype)))
    return std::nullopt;
  coded.scale = ProductOf(graph, factors, Kind::kFloat);
  const Node& scale = graph[coded.scale];
  coded.scale_is_exact = factors.empty() || IsExactIn(graph, coded.scale, dtype) ||
                         (scale.IsLoad() && scale.dtype == Dtype::kF8e8m0 && dtype == Dtype::kBf16);
  return coded;
}

}  // namespace

std::optional<CodedLoad> AsCodedLoad(GpuSchedule& schedule, NodeId weights, int axis, Dtype dtype,
                                     const Stated& stated) {
  Graph& graph = schedule.graph;
  const int64_t extent = graph.axes()[axis].extent;
  if (BitsOf(dtype) != 16 || extent == 0 || extent % kPieceCodes != 0 ||
      stated.outermost[axis] % kPieceCodes != 0 || stated.box[axis] % kPieceCodes != 0)
    return std::nullopt;
  const std::vector<Factor> factors = FactorsOf(graph, weights);
  for (const int group : {kPieceCodes, kLeastCodeGroup}) {
    if (auto coded = InGroups(schedule, factors, axis, group, dtype)) return coded;
  }
  return std::nullopt;
}

int ScaleGroupOf(const Graph& graph, const CodedLoad& coded) {
  const Node& scale = graph[coded.scale];
  if (coded.entry != coded.load || graph[coded.load].dtype != Dtype::kF4e2m1 || !scale.IsLoad())
    return 0;
  if (scale.dtype == Dtype::kF8e4m3) return kLeastCodeGroup;
  return scale.dtype == Dtype::kF8e8m0 && coded.group == kPieceCodes ? kPieceCodes : 0;
}

}  // namespace tilepool
