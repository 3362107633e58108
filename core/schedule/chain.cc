#include "core/schedule/chain.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

struct Uses {
  std::vector<NodeId> positions;  // Of the loads and the store.
  AxisSet as_values = 0;          // The axes that are used outside those.
};

Uses FindUses(const Schedule& schedule, absl::Span<const NodeId> roots, bool stores,
              std::optional<NodeId> staged = std::nullopt) {
  const Kernel& kernel = *schedule.kernel;
  Uses uses;
  std::vector<NodeId> pending(roots.begin(), roots.end());
  for (const Store& store : stores ? absl::MakeSpan(kernel.stores) : absl::Span<const Store>()) {
    uses.positions.push_back(store.position);
    pending.insert(pending.end(), {store.inside, store.wanted, store.value});
  }
  for (absl::flat_hash_set<NodeId> seen; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id == staged || !seen.insert(id).second) continue;
    const Node& node = schedule.graph[id];
    if (node.op == Op::kAxis) uses.as_values |= node.axes;
    if (node.IsLoad()) uses.positions.push_back(node.operands[0]);
    pending.insert(pending.end(), node.operands.begin() + (node.IsLoad() ? 1 : 0),
                   node.operands.end());
  }
  return uses;
}

// Whether `axis` moves every position that reads it by one element, and is used no other way.
bool IsPlain(const Graph& graph, const Uses& uses, int axis) {
  const std::vector<Flow> flows = FlowsAlong(graph, axis);
  return !Has(uses.as_values, axis) && std::ranges::all_of(uses.positions, [&](NodeId id) {
    return flows[id].IsContiguous() || !Has(graph[id].axes, axis);
  });
}

// Whether one step on `outer` is `length` steps on the plain axis `inner`.
bool Continues(const Graph& graph, const Uses& uses, int outer, int inner, int64_t length) {
  const std::vector<Flow> flows = FlowsAlong(graph, outer);
  return !Has(uses.as_values, outer) && std::ranges::all_of(uses.positions, [&](NodeId id) {
    if (!Has(graph[id].axes, inner)) return !Has(graph[id].axes, outer);
    return flows[id].form == Flow::Form::kRamp && flows[id].step == length;
  });
}

AxisOrder RunOf(const Graph& graph, const Uses& uses, const AxisOrder& order, AxisSet whole) {
  auto first = order.end() - 1;
  if (IsPlain(graph, uses, order.back())) {
    for (int64_t length = 1; first != order.begin() && Has(whole, *first); --first) {
      length = SaturatingMultiply(length, graph.axes()[*first].extent);
      const GraphAxis& outer = graph.axes()[first[-1]];
      const bool is_point = !outer.is_dynamic() && outer.extent == 1;
      if (!is_point && !Continues(graph, uses, first[-1], order.back(), length)) break;
    }
  }
  return {first, order.end()};
}

}  // namespace

std::vector<int> FindChain(const Schedule& schedule, int axis) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  const Uses uses = FindUses(schedule, kernel.TermRoots(), true);
  std::vector<int> chain = {axis};
  if (!IsPlain(graph, uses, axis)) return chain;

  AxisSet candidates = axis < kernel.result_rank ? kernel.result_axes() : kernel.reduced_axes();
  candidates &= ~Only(axis);
  int64_t length = graph.axes()[axis].extent;
  const auto continues = [&](int outer) { return Continues(graph, uses, outer, axis, length); };
  while (true) {
    // Later axes first, so that sizes which happen to be 1 do not change the chain.
    auto members = Members(candidates);
    const auto next = std::ranges::find_if(members.rbegin(), members.rend(), continues);
    if (next == members.rend()) return chain;
    length = SaturatingMultiply(length, graph.axes()[*next].extent);
    if (length == kTooMany) return chain;
    chain.push_back(*next);
    candidates &= ~Only(*next);
  }
}

AxisOrder FindRun(const Schedule& schedule, absl::Span<const NodeId> roots, const AxisOrder& order,
                  AxisSet whole, std::optional<NodeId> staged) {
  return RunOf(schedule.graph, FindUses(schedule, roots, roots.empty(), staged), order, whole);
}

AxisOrder FindRunAt(const Schedule& schedule, NodeId position, const AxisOrder& order,
                    AxisSet whole) {
  if (order.empty() || !FlowsAlong(schedule.graph, order.back())[position].IsContiguous())
    return {};
  return RunOf(schedule.graph, {.positions = {position}}, order, whole);
}

bool IsSequential(const Schedule& schedule, NodeId load, const AxisOrder& order) {
  constexpr double kLeastBytes = 1 << 18;
  const Node& node = schedule.graph[load];
  AxisSet run = 0;
  for (const int axis : FindRunAt(schedule, node.operands[0], order, ~AxisSet{0}))
    run |= Only(axis);
  return schedule.graph.TypicalVolume(run) * BitsOf(node.dtype) / 8 >= kLeastBytes;
}

}  // namespace tilepool
