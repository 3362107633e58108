#include "core/passes/rewrite/phases.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/ir/analysis/affine.h"
#include "core/passes/rewrite/substitute.h"

namespace tilepool::rewrite {
namespace {

constexpr int64_t kLongestPeriod = 64;
constexpr Range kSafe = {.low = -(int64_t{1} << 48), .high = int64_t{1} << 48};

// `test` holds just where the coordinate on `axis` is `first`, plus a multiple of the period.
struct Phase {
  NodeId test;
  int axis;
  NodeId first;
};

// The number of least size whose product with `multiple` leaves 1.
std::optional<int64_t> InverseOf(int64_t multiple, int64_t period) {
  for (int64_t size = 1; size < period; ++size) {
    for (const int64_t inverse : {-size, size}) {
      if (((inverse * multiple) - 1) % period == 0) return inverse;
    }
  }
  return std::nullopt;
}

// Solves `(multiple * r + others) % period == wanted` for the one axis `r` of `over` that it reads.
std::optional<Phase> PhaseOf(Draft& draft, NodeId test, AxisSet over, int64_t period) {
  Graph& graph = draft.graph();
  const AxisSet reduced = graph[test].axes & over;
  if (graph[test].op != Op::kEqual || !std::has_single_bit(reduced)) return std::nullopt;
  Operands sides = graph[test].operands;
  if (graph.ConstantInteger(sides[0])) std::swap(sides[0], sides[1]);
  const std::optional<Division> division = Division::Of(graph, graph[sides[0]]);
  const int64_t wanted = graph.ConstantInteger(sides[1]).value_or(-1);
  if (!division || !division->is_remainder || division->divisor != period || wanted < 0 ||
      wanted >= period || !graph[division->dividend].range.Within(kSafe)) {
    return std::nullopt;
  }

  const int axis = Members(reduced)[0];
  Affine others = Affine::Of(graph, division->dividend);
  const auto multiple = others.multiples.extract(graph.Coordinate(axis));
  const auto inverse = InverseOf(multiple.empty() ? 0 : multiple.mapped() % period, period);
  const Expression rest(graph, others.ToNode(graph));
  const Range length = {.low = 0, .high = graph.axes()[axis].extent};
  if (!inverse || Has(graph[rest.id()].axes, axis) || !graph[rest.id()].range.Within(kSafe) ||
      !length.Within(kSafe)) {
    return std::nullopt;
  }
  return Phase{.test = test, .axis = axis, .first = ((rest - wanted) * -*inverse % period).id()};
}

NodeId Skip(Draft& draft, const Node& sum, const Phase& phase, int64_t period) {
  Graph& graph = draft.graph();
  Expression kept(graph, graph.Condition(true));
  for (const NodeId test : graph.Flatten(sum.operands[1], Op::kAnd)) {
    if (test != phase.test) kept = kept & Expression(graph, test);
  }
  const GraphAxis whole = graph.axes()[phase.axis];
  const bool overhangs = whole.is_dynamic() || whole.extent % period != 0;
  const int outer = draft.AddOuterAxis(phase.axis, period);
  const Expression at = (draft.At(outer) * period) + Expression(graph, phase.first);
  std::vector<NodeId> made = SubstituteOverhanging(draft, {sum.operands[0], kept.id()}, phase.axis,
                                                   at, [&](AxisSet) { return overhangs; });
  if (overhangs) made[1] = (Expression(graph, made[1]) & (at < draft.ExtentOf(phase.axis))).id();
  return graph.Reduce(Monoid::kSum, made[0], made[1], (sum.over & ~Only(phase.axis)) | Only(outer));
}

}  // namespace

void SkipPhases(Draft& draft, int axis, int64_t period) {
  if (period > kLongestPeriod) return;
  Graph& graph = draft.graph();
  draft.Rewrite(draft.last(), [&](NodeId, Node node) {
    if (node.op != Op::kReduce || node.monoid() != Monoid::kSum || !draft.HasRoomFor(1) ||
        std::ranges::any_of(node.operands, [&](NodeId id) { return graph[id].reduces; })) {
      return graph.Make(std::move(node));
    }
    for (const NodeId test : graph.Flatten(node.operands[1], Op::kAnd)) {
      if (!Has(graph[test].axes, axis)) continue;
      const std::optional<Phase> phase = PhaseOf(draft, test, node.over, period);
      if (phase && !Has(draft.named(), phase->axis)) return Skip(draft, node, *phase, period);
    }
    return graph.Make(std::move(node));
  });
}

}  // namespace tilepool::rewrite
