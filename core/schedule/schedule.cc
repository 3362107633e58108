#include "core/schedule/schedule.h"

#include <utility>

namespace tilepool {

Schedule::Schedule(std::shared_ptr<const Kernel> scheduled)
    : kernel(std::move(scheduled)), graph(kernel->graph) {}

int Schedule::BitsOfTotal(const Reduction& reduction) const {
  const int totals = 1 + static_cast<int>(reduction.siblings.size());
  return totals * (run > 0 && reduction.IsFloatSum() ? 2 : 1) * reduction.bits();
}

std::vector<NodeId> Schedule::Roots() const {
  std::vector<NodeId> roots = kernel->Roots();
  if (bounds) roots.insert(roots.end(), {bounds->begin, bounds->end});
  return roots;
}

std::vector<NodeId> Schedule::Parameters() const {
  std::vector<NodeId> nodes = graph.Reach(Roots());
  std::erase_if(nodes, [&](NodeId id) {
    const Op op = graph[id].op;
    return op != Op::kScalar && op != Op::kSize && op != Op::kBlockStart;
  });
  return nodes;
}

}  // namespace tilepool
