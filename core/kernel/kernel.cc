#include "core/kernel/kernel.h"

namespace tilepool {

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

std::vector<NodeId> Kernel::StoreRoots() const {
  return {store.position, store.inside, store.wanted, store.value};
}

std::vector<NodeId> Kernel::TermRoots() const {
  if (const Reduction* only = reduction()) return {only->term, only->kept};
  std::vector<NodeId> roots;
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
