#include "core/kernel/kernel.h"

#include <algorithm>

namespace tilepool {

std::vector<NodeId> Reduction::Terms() const {
  std::vector<NodeId> terms = {term};
  terms.insert(terms.end(), siblings.begin(), siblings.end());
  return terms;
}

bool Pairwise::MayRoundWeights(const Graph& graph) const {
  // What was stored as f32 for each pair keeps its precision.
  const auto is_precise = [&](NodeId id) {
    const Node& node = graph[id];
    return (node.IsLoad() || node.op == Op::kCast) && node.kind == Kind::kFloat &&
           BitsOf(node.dtype) > 16 && (node.axes & key_axes) != 0 && (node.axes & row_axes) != 0;
  };
  return use == Use::kSoftmax ||
         std::ranges::none_of(graph.Reach({score, sibling_score.value_or(score)}), is_precise);
}

std::string_view NameOf(const Family& family) {
  const auto* pairwise = std::get_if<Pairwise>(&family);
  if (pairwise != nullptr && pairwise->use == Pairwise::Use::kSoftmax) return "attention";
  return std::visit([](const auto& which) { return which.kName; }, family);
}

const Reduction* Kernel::reduction() const {
  const auto find = [](const auto& which) -> const Reduction* {
    if constexpr (requires { which.reduction; }) return &which.reduction;
    return nullptr;
  };
  return std::visit(find, family);
}

bool Kernel::HasSeveralTotals() const {
  const auto* pairwise = As<Pairwise>();
  return (reduction() != nullptr && !reduction()->siblings.empty()) ||
         (pairwise != nullptr && pairwise->gives_log_sum);
}

const Ranking* Kernel::ranking() const {
  if (const auto* order = As<Order>()) return &order->ranking;
  const auto* pairwise = As<Pairwise>();
  return pairwise != nullptr && pairwise->use == Pairwise::Use::kRanks ? &pairwise->ranking
                                                                       : nullptr;
}

bool Kernel::MayFault() const {
  const auto is_checked = [&](NodeId id) { return graph[id].op == Op::kCheckedLoad; };
  return std::ranges::any_of(stores, [&](const Store& one) { return !graph.IsTrue(one.inside); }) ||
         std::ranges::any_of(graph.Reach(Roots()), is_checked);
}

std::vector<NodeId> Kernel::StoreRoots() const {
  std::vector<NodeId> roots;
  for (const Store& one : stores)
    roots.insert(roots.end(), {one.position, one.inside, one.wanted, one.value});
  return roots;
}

std::vector<NodeId> Kernel::TermRoots() const {
  std::vector<NodeId> roots;
  if (const Reduction* only = reduction()) {
    roots = only->Terms();
    roots.push_back(only->kept);
  }
  if (const auto* rowwise = As<Rowwise>()) {
    for (const Reduction& sweep : rowwise->sweeps)
      roots.insert(roots.end(), {sweep.term, sweep.kept});
  }
  if (const auto* scan = As<Scan>())
    roots = {scan->term, scan->kept, scan->factor.value_or(scan->term)};
  if (const auto* tally = As<Tally>())
    roots = {tally->digit, tally->kept, tally->start.value_or(tally->digit)};
  if (const auto* order = As<Order>()) roots = {order->ranking.key, order->kept};
  if (const Ranking* ranked = ranking()) roots.push_back(ranked->tag);
  return roots;
}

std::vector<NodeId> Kernel::Roots() const {
  std::vector<NodeId> roots = StoreRoots();
  const std::vector<NodeId> terms = TermRoots();
  roots.insert(roots.end(), terms.begin(), terms.end());
  if (const auto* pairwise = As<Pairwise>()) {
    for (const Pairwise::Dot& dot : pairwise->dots)
      roots.insert(roots.end(), {dot.queries, dot.keys});
    roots.push_back(pairwise->score);
    if (pairwise->sibling_score) roots.push_back(*pairwise->sibling_score);
  }
  return roots;
}

}  // namespace tilepool
