#include "core/schedule/bounds.h"

#include <utility>

#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// Sides of a test that stay in here can be subtracted without wrapping.
constexpr Range kSafe = {.low = -(int64_t{1} << 60), .high = int64_t{1} << 60};

// `side` where `axis` is 0.
NodeId AtOrigin(Graph& graph, NodeId side, int axis) {
  return Graph::Rewrite(graph, {side}, [&](NodeId, Node node) {
    return node.op == Op::kAxis && node.index == axis ? graph.Integer(0)
                                                      : graph.Make(std::move(node));
  })[0];
}

// Narrows `bounds` by one test. Returns whether it could.
bool Narrow(Graph& graph, const Node& test, const std::vector<Flow>& flows, WalkBounds& bounds) {
  if ((test.op != Op::kLess && test.op != Op::kLessEqual) ||
      graph[test.operands[0]].kind != Kind::kInteger)
    return false;
  const bool on_left = Has(graph[test.operands[0]].axes, bounds.axis);
  const NodeId moving = test.operands[on_left ? 0 : 1];
  const NodeId fixed = test.operands[on_left ? 1 : 0];
  const Flow& flow = flows[moving];
  if (Has(graph[fixed].axes, bounds.axis) || flow.form != Flow::Form::kRamp ||
      flow.step_is_dynamic || std::abs(flow.step) != 1 || !graph[moving].range.Within(kSafe)) {
    return false;
  }

  // The sides meet where the coordinate is `meeting`. Clamping moves no point across them.
  const NodeId raised = graph.Make(Op::kMaximum, {fixed, graph.Integer(kSafe.low - 1)});
  const NodeId clamped = graph.Make(Op::kMinimum, {raised, graph.Integer(kSafe.high + 1)});
  const NodeId gap = graph.Make(Op::kSubtract, {clamped, AtOrigin(graph, moving, bounds.axis)});
  const NodeId meeting = flow.step == 1 ? gap : graph.Make(Op::kNegate, {gap});
  const NodeId after = graph.Make(Op::kAdd, {meeting, graph.Integer(1)});
  const bool strict = test.op == Op::kLess;
  if (on_left == (flow.step == 1)) {
    bounds.end = graph.Make(Op::kMinimum, {bounds.end, strict ? meeting : after});
  } else {
    bounds.begin = graph.Make(Op::kMaximum, {bounds.begin, strict ? after : meeting});
  }
  return true;
}

}  // namespace

std::optional<WalkBounds> FindBounds(Graph& graph, NodeId kept, AxisSet reduced, AxisSet known) {
  std::optional<WalkBounds> best;
  if (graph.IsTrue(kept)) return best;
  const std::vector<NodeId> tests = graph.Flatten(kept, Op::kAnd);
  for (const int axis : Members(reduced)) {
    if (best && graph.axes()[axis].typical() <= graph.axes()[best->axis].typical()) continue;
    const std::vector<Flow> flows = FlowsAlong(graph, axis);
    WalkBounds bounds{.axis = axis, .begin = graph.Integer(0), .end = graph.ExtentOf(axis)};
    for (const NodeId id : tests) {
      const Node test = graph[id];
      if ((test.axes & ~known) == Only(axis) && Narrow(graph, test, flows, bounds)) best = bounds;
    }
  }
  return best;
}

}  // namespace tilepool
