#include "core/schedule/cpu/byte_dots.h"

#include <bit>
#include <vector>

#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// With these, eight terms sum to an integer that an f32 holds exactly.
constexpr Range kZeroPoints = {.low = -256, .high = 256};

// Whether a dot's elements are adjacent, start on a byte, and are all there.
bool IsDense(const Graph& graph, const std::vector<Flow>& flows, NodeId id) {
  const Node& load = graph[id];
  if (!load.IsLoad() || KindOf(load.dtype) != Kind::kInteger || BitsOf(load.dtype) > 8)
    return false;
  const Flow& position = flows[load.operands[0]];
  return graph.IsTrue(load.operands[1]) && position.IsContiguous() &&
         position.zero_bits >= std::countr_zero(8U / BitsOf(load.dtype));
}

// The integer z for which `weight` is codes - z, if there is one that a dot can take.
std::optional<NodeId> ZeroPointOf(Graph& graph, const std::vector<Flow>& flows, NodeId weight,
                                  NodeId codes) {
  if (weight == codes) return graph.Integer(0);
  const Node& node = graph[weight];
  if (node.op != Op::kSubtract || node.operands[0] != codes) return std::nullopt;
  const NodeId zero = node.operands[1];
  if (!flows[zero].IsUniform() || !graph[zero].range.Within(kZeroPoints)) return std::nullopt;
  return zero;
}

}  // namespace

std::optional<ByteDot> FindByteDot(Graph& graph, absl::Span<const Factor> factors, NodeId codes,
                                   int axis) {
  const std::vector<Flow> flows = FlowsAlong(graph, axis, kByteDotTerms);
  std::vector<Factor> scales;
  std::vector<NodeId> integers;
  for (const Factor& factor : factors) {
    if (flows[factor.node].IsUniform()) {
      scales.push_back(factor);
    } else if (graph[factor.node].op == Op::kToFloat && !factor.divides) {
      integers.push_back(graph[factor.node].operands[0]);
    } else {
      return std::nullopt;
    }
  }
  if (integers.size() != 2 || !IsDense(graph, flows, codes)) return std::nullopt;
  for (const int side : {0, 1}) {
    const NodeId activations = integers[side];
    if (!IsDense(graph, flows, activations) || graph[activations].dtype != Dtype::kI8) continue;
    if (const std::optional<NodeId> zero = ZeroPointOf(graph, flows, integers[1 - side], codes)) {
      const std::vector<Factor> of_codes =
          TakeReaders(graph, scales, graph[codes].axes & ~graph[activations].axes);
      return ByteDot{.activations = activations,
                     .codes = codes,
                     .zero = *zero,
                     .activations_scale = ProductOf(graph, scales, Kind::kFloat),
                     .codes_scale = ProductOf(graph, of_codes, Kind::kFloat)};
    }
  }
  return std::nullopt;
}

}  // namespace tilepool
