#include "core/kernel/kernel.h"

#include <algorithm>

namespace tilepool {

std::vector<NodeId> Reduction::Terms() const {
  std::vector<NodeId> terms = {term};
  terms.insert(terms.end(), siblings.begin(), siblings.end());
  return terms;
}

std::string_view NameOf(const Family& family) {
  return std::visit([](const auto& which) { return which.kName; }, family);
}

const Reduction* Kernel::reduction() const {
  const auto find = [](const auto& which) -> const Reduction* {
    if constexpr (requires { which.reduction; }) return &which.reduction;
    return nullptr;
  };
  return std::visit(find, family);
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
  return roots;
}

std::vector<NodeId> Kernel::Roots() const {
  std::vector<NodeId> roots = StoreRoots();
  const std::vector<NodeId> terms = TermRoots();
  roots.insert(roots.end(), terms.begin(), terms.end());
  if (const auto* attention = As<Attention>())
    roots.insert(roots.end(), {attention->queries, attention->keys, attention->score});
  return roots;
}

}  // namespace tilepool
