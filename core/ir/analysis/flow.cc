#include "core/ir/analysis/flow.h"

#include <algorithm>

namespace tilepool {
namespace {

using Form = Flow::Form;

constexpr Flow kVaried = {.form = Form::kVaried};

int ZeroBits(int64_t value) { return std::countr_zero(static_cast<uint64_t>(value)); }

Flow Ramp(__int128 step, bool dynamic, int zero_bits) {
  if (step > Range().high || step <= Range().low) return kVaried;
  return {.form = step == 0 && !dynamic ? Form::kUniform : Form::kRamp,
          .step = static_cast<int64_t>(step),
          .step_is_dynamic = dynamic,
          .zero_bits = std::min(zero_bits, 64)};
}

Flow Product(const Flow& a, const Flow& b, const Node& a_node, const Node& b_node) {
  const int zero_bits = a.zero_bits + b.zero_bits;
  if (a.IsUniform() && b.IsUniform()) return Ramp(0, false, zero_bits);
  const Flow& ramp = a.IsUniform() ? b : a;
  const Node& factor = a.IsUniform() ? a_node : b_node;
  if ((!a.IsUniform() && !b.IsUniform()) || !factor.range.IsPoint() || factor.axes != 0) {
    return kVaried;
  }
  return Ramp(__int128{ramp.step} * factor.range.low, ramp.step_is_dynamic || factor.dynamic,
              zero_bits);
}

// `x // divisor` or `x % divisor`, where x is a ramp.
Flow Division(Op op, const Flow& x, std::optional<int64_t> divisor, int aligned_lanes) {
  if (aligned_lanes == 0 || !divisor || *divisor < 1 || x.step < 0 || x.step_is_dynamic)
    return kVaried;
  // The line starts on a multiple of this power of two, and so does each run of `divisor` values.
  const int zero_bits = std::min(x.zero_bits, ZeroBits(*divisor));
  if (__int128{x.step} * (aligned_lanes - 1) >= __int128{1} << zero_bits) return kVaried;
  return op == Op::kModulo ? Ramp(x.step, false, zero_bits) : Flow{};
}

Flow FlowOf(const Graph& graph, const Node& node, const std::vector<Flow>& flows,
            int aligned_lanes) {
  if (node.op == Op::kConstant) return {.zero_bits = ZeroBits(node.bits)};
  const auto any_is = [&](Form form) {
    return std::ranges::any_of(node.operands, [&](NodeId id) { return flows[id].form == form; });
  };
  if (any_is(Form::kVaried)) return kVaried;
  if (node.kind == Kind::kInteger && !node.operands.empty()) {
    const Flow& a = flows[node.operands.front()];
    const Flow& b = flows[node.operands.back()];
    const bool dynamic = a.step_is_dynamic || b.step_is_dynamic;
    const int zero_bits = std::min(a.zero_bits, b.zero_bits);
    switch (node.op) {
      case Op::kNegate:
        return Ramp(-a.step, dynamic, zero_bits);
      case Op::kAdd:
        return Ramp(__int128{a.step} + b.step, dynamic, zero_bits);
      case Op::kSubtract:
        return Ramp(__int128{a.step} - b.step, dynamic, zero_bits);
      case Op::kMultiply:
        return Product(a, b, graph[node.operands[0]], graph[node.operands[1]]);
      case Op::kFloorDivide:
      case Op::kModulo:
        if (a.IsUniform()) break;
        return Division(node.op, a, graph.ConstantInteger(node.operands[1]), aligned_lanes);
      default:
        break;
    }
  }
  return any_is(Form::kRamp) ? kVaried : Flow{};
}

}  // namespace

std::vector<Flow> FlowsAlong(const Graph& graph, int axis, int aligned_lanes) {
  std::vector<Flow> flows;
  flows.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kTotal || (node.op == Op::kSubtotal && axis >= 0 && Has(node.axes, axis))) {
      flows.push_back(kVaried);
    } else if (node.op == Op::kAxis && node.index == axis) {
      flows.push_back(Ramp(1, false, aligned_lanes == 0 ? 0 : ZeroBits(aligned_lanes)));
    } else {
      flows.push_back(FlowOf(graph, node, flows, aligned_lanes));
    }
  }
  return flows;
}

}  // namespace tilepool
