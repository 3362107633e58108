#include "core/schedule/cpu/byte_dots.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// With these, eight terms sum to an integer that an f32 holds exactly.
constexpr Range kZeroPoints = {.low = -256, .high = 256};

constexpr size_t kMostFieldNodes = 256;

// An operand as an integer, times a scale that does not change within `terms` of it.
struct Scaled {
  NodeId integer;
  NodeId scale;
};

// Removes and returns the factors that change within an aligned run of `terms` along `axis`.
std::vector<Factor> TakeVarying(const Graph& graph, std::vector<Factor>& factors, int axis,
                                int terms) {
  const std::vector<Flow> flows = FlowsAlong(graph, axis, terms);
  const auto rest = std::ranges::stable_partition(
      factors, [&](Factor one) { return flows[one.node].IsUniform(); });
  std::vector<Factor> varying(rest.begin(), rest.end());
  factors.erase(rest.begin(), rest.end());
  return varying;
}

std::optional<Scaled> AsScaled(Graph& graph, NodeId operand, int axis, int terms = kByteDotTerms) {
  std::vector<Factor> factors = FactorsOf(graph, operand);
  const std::vector<Factor> varying = TakeVarying(graph, factors, axis, terms);
  if (varying.size() != 1 || varying[0].divides || graph[varying[0].node].op != Op::kToFloat)
    return std::nullopt;
  const NodeId integer = graph[varying[0].node].operands[0];
  if (!graph[integer].range.Within(Range::Of(Dtype::kI16))) return std::nullopt;
  return Scaled{.integer = integer, .scale = ProductOf(graph, factors, Kind::kFloat)};
}

// Looks at one dot's worth of terms.
class DotChecker {
 public:
  DotChecker(const Graph& graph, int axis)
      : graph_(graph), flows_(FlowsAlong(graph, axis, kByteDotTerms)) {}

  [[nodiscard]] bool IsUniform(NodeId id) const { return flows_[id].IsUniform(); }

  // Whether it is a load whose elements are adjacent, start on a byte, and are all there.
  [[nodiscard]] bool IsDense(NodeId id) const {
    const Node& load = graph_[id];
    if (load.op != Op::kLoad || KindOf(load.dtype) != Kind::kInteger || BitsOf(load.dtype) > 8)
      return false;
    const Flow& position = flows_[load.operands[0]];
    return graph_.IsTrue(load.operands[1]) && position.IsContiguous() &&
           position.zero_bits >= std::countr_zero(8U / BitsOf(load.dtype));
  }

  // Whether it can be worked out from dense bytes with no value outside a u8.
  [[nodiscard]] bool IsBitFields(NodeId root) const {
    const std::vector<NodeId> nodes =
        graph_.Reach({root}, [&](NodeId id) { return graph_[id].IsLoad() || IsUniform(id); });
    return nodes.size() <= kMostFieldNodes && std::ranges::all_of(nodes, [&](NodeId id) {
             const Node& node = graph_[id];
             if (node.kind != Kind::kInteger || !node.range.Within(Range::Of(Dtype::kU8)))
               return false;
             if (IsUniform(id)) return true;
             if (node.IsLoad()) return node.dtype == Dtype::kU8 && IsDense(id);
             if (node.op == Op::kShiftLeft || node.op == Op::kShiftRight)
               return IsUniform(node.operands[1]) && graph_[node.operands[1]].range.high < 8;
             return node.op == Op::kAnd || node.op == Op::kOr;
           });
  }

 private:
  const Graph& graph_;
  std::vector<Flow> flows_;
};

// Sets the codes and the zero from the integer that they make.
bool TakeCodes(Graph& graph, NodeId integer, const DotChecker& checker, ByteDot& dot) {
  const Node node = graph[integer];
  const bool has_zero = node.op == Op::kSubtract && checker.IsUniform(node.operands[1]);
  dot.codes = has_zero ? node.operands[0] : integer;
  dot.zero = has_zero ? node.operands[1] : graph.Integer(0);
  return graph[dot.zero].range.Within(kZeroPoints) &&
         (graph[dot.codes].IsLoad() ? checker.IsDense(dot.codes) : checker.IsBitFields(dot.codes));
}

std::optional<ByteDot> MatchByteDot(Graph& graph, NodeId activations, NodeId weights,
                                    std::vector<Factor> scales, int axis) {
  if (graph[activations].op != Op::kToFloat) return std::nullopt;
  ByteDot dot{.activations = graph[activations].operands[0]};
  std::optional<NodeId> minimum;
  if (graph[weights].op == Op::kSubtract) {
    minimum = graph[weights].operands[1];
    weights = graph[weights].operands[0];
  }
  const std::optional<Scaled> scaled = AsScaled(graph, weights, axis, kByteDotTerms / 2);
  if (!scaled) return std::nullopt;
  std::vector<Factor> of_codes =
      TakeReaders(graph, scales, graph[weights].axes & ~graph[activations].axes);
  dot.activations_scale = ProductOf(graph, scales, Kind::kFloat);
  const auto with_scales = [&](NodeId id) {
    std::vector<Factor> factors = of_codes;
    if (id != graph.Float(1)) factors.push_back({.node = id});
    return ProductOf(graph, factors, Kind::kFloat);
  };
  dot.codes_scale = with_scales(scaled->scale);
  if (minimum) dot.minimum = with_scales(*minimum);

  const DotChecker checker(graph, axis);
  dot.scales_halves = !checker.IsUniform(dot.codes_scale);
  const bool matches = checker.IsDense(dot.activations) &&
                       graph[dot.activations].dtype == Dtype::kI8 &&
                       checker.IsUniform(dot.activations_scale) &&
                       (!dot.minimum || checker.IsUniform(*dot.minimum)) &&
                       TakeCodes(graph, scaled->integer, checker, dot);
  return matches ? std::optional(dot) : std::nullopt;
}

}  // namespace

std::optional<ByteDot> FindByteDot(Graph& graph, std::vector<Factor> factors, int axis) {
  std::vector<Factor> varying = TakeVarying(graph, factors, axis, kByteDotTerms / 2);
  if (varying.size() != 2 || varying[0].divides || varying[1].divides) return std::nullopt;
  // Where both are i8, the activations are the smaller.
  std::ranges::stable_sort(varying, {},
                           [&](Factor one) { return graph.TypicalVolume(graph[one.node].axes); });
  const std::optional<ByteDot> dot =
      MatchByteDot(graph, varying[0].node, varying[1].node, factors, axis);
  return dot ? dot : MatchByteDot(graph, varying[1].node, varying[0].node, factors, axis);
}

std::optional<ByteGroups> TakeByteGroups(Graph& graph, Contraction& product, int axis,
                                         const Target& target) {
  std::optional<Scaled> rows = AsScaled(graph, product.rows, axis);
  std::optional<Scaled> columns = AsScaled(graph, product.columns, axis);
  if (!rows || !columns) return std::nullopt;
  const auto breadth = [&](const Scaled& operand) {
    return graph[operand.integer].range.high - graph[operand.integer].range.low;
  };
  // Rows need no transposing, so of two like operands they are the larger.
  const bool swaps =
      breadth(*rows) == breadth(*columns)
          ? graph.TypicalVolume(product.row_axes) < graph.TypicalVolume(product.column_axes)
          : breadth(*rows) > breadth(*columns);
  if (swaps) std::swap(rows, columns);
  // With no VNNI, a lane adds 16 products in an i16.
  constexpr int64_t kBroadestWithoutVnni = 15;
  if (!graph[columns->integer].range.Within(Range::Of(Dtype::kI8)) ||
      breadth(*rows) > (target.dots_int8 ? HighestOf(Dtype::kU8) : kBroadestWithoutVnni)) {
    return std::nullopt;
  }
  // The rows are moved to start at the least value of the instruction's type: an i8 for AMX, if
  // they are not in it already, and otherwise a u8.
  const Range range = graph[rows->integer].range;
  int64_t offset = -range.low;
  if (target.has_amx)
    offset = range.Within(Range::Of(Dtype::kI8)) ? 0 : offset + LowestOf(Dtype::kI8);
  if (swaps) std::swap(product.row_axes, product.column_axes);
  product.rows = graph.Make(Op::kAdd, {rows->integer, graph.Integer(offset)});
  product.columns = columns->integer;
  return ByteGroups{
      .axis = axis, .row_scale = rows->scale, .column_scale = columns->scale, .row_offset = offset};
}

}  // namespace tilepool
