#include "core/passes/fusion/consumer.h"

#include <utility>

#include "core/ir/analysis/affine.h"
#include "core/ir/roots.h"

namespace tilepool::fusion {

Consumer::Consumer(Statement& statement, size_t position)
    : statement(statement), position(position) {
  for (const NodeId id : NodesOf(statement)) {
    const Node& node = graph()[id];
    row |= node.over;
    sweeps += node.over != 0 ? 1 : 0;
    size += node.operands.empty() ? 0 : 1;
  }
}

void Consumer::Announce(Listener listener) {
  const AxisSet results = SetOf(statement.assignment.axes);
  Use use = Use::kResult;
  for (const NodeId root : RootsOf(statement))
    Visit(root, {.loops = results, .use = std::exchange(use, Use::kPlace)}, listener);
}

void Consumer::Replace(NodeId read, NodeId value, absl::Span<const Context> contexts,
                       Listener listener) {
  tensors.erase(graph()[read].index);
  replacements_[read] = value;
  for (const Context& context : contexts) Visit(value, context, listener);
}

void Consumer::Visit(NodeId root, Context context, Listener listener) {
  for (std::vector<std::pair<NodeId, Context>> pending = {{root, context}}; !pending.empty();) {
    const auto [id, here] = pending.back();
    pending.pop_back();
    const Node& node = graph()[id];
    if (!node.reads || !visited_.emplace(id, here.loops, here.row, here.use).second) continue;
    if (const auto replaced = replacements_.find(id); replaced != replacements_.end()) {
      pending.emplace_back(replaced->second, here);
      continue;
    }
    if (node.IsRead()) {
      tensors.insert(node.index);
      listener(*this, id, here);
    }
    const Context inner = node.over != 0 ? Enter(node, here) : here;
    for (const NodeId operand : node.operands) pending.emplace_back(operand, inner);
  }
}

Context Consumer::Enter(const Node& node, Context context) {
  Context inner{.loops = node.axes | node.over, .row = node.over, .use = Use::kTerm};
  if (node.IsOrder())
    inner.loops = graph()[node.operands[0]].axes | graph()[node.operands[1]].axes | node.over;
  if (node.op == Op::kReduce && node.monoid() == Monoid::kSum) {
    inner.use = context.use == Use::kScore ? Use::kDot : Use::kSum;
    has_dot |= inner.use == Use::kDot;
  } else if (node.op == Op::kSoftmax && context.use == Use::kSum && context.row == node.over &&
             (context.loops & ~node.axes) != 0) {
    inner.use = Use::kScore;
    keys = node.over;
  }
  return inner;
}

void Consumer::Finish() {
  if (replacements_.empty()) return;
  const Graph& from = graph();
  const auto operands_of = [&](NodeId id) -> absl::Span<const NodeId> {
    const auto replaced = replacements_.find(id);
    if (replaced == replacements_.end()) return from[id].operands;
    return {&replaced->second, 1};
  };
  std::vector<NodeId> roots = RootsOf(statement);
  Graph fused(from.axes(), from.real());
  std::vector<NodeId> made(from.size());
  for (const NodeId id : PostOrder(from.size(), roots, operands_of)) {
    Node node = from[id];
    for (NodeId& operand : node.operands) operand = made[operand];
    made[id] = replacements_.contains(id) ? made[operands_of(id)[0]]
                                          : MakeSimplified(fused, std::move(node));
  }
  for (NodeId& root : roots) root = made[root];
  statement.graph = std::move(fused);
  SetRoots(statement, roots);
}

}  // namespace tilepool::fusion
