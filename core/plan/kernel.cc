#include "core/plan/kernel.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"

namespace tilepool {

std::string_view NameOf(Family family) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"map", "reduce", "contract", "rowwise", "attention"});
  return kNames[static_cast<size_t>(family)];
}

std::vector<NodeId> Kernel::StoreRoots() const {
  return {store.position, store.inside, store.wanted, store.value};
}

std::vector<NodeId> Kernel::TermRoots() const {
  if (reduction) return {reduction->term, reduction->kept};
  std::vector<NodeId> roots;
  if (rowwise) {
    for (const Reduction& sweep : rowwise->sweeps)
      roots.insert(roots.end(), {sweep.term, sweep.kept});
  }
  return roots;
}

std::vector<NodeId> Kernel::Roots() const {
  std::vector<NodeId> roots = StoreRoots();
  if (contraction && (nest.staging || (gpu_nest && gpu_nest->staging))) {
    roots.insert(roots.end(), {contraction->rows, contraction->columns});
  } else {
    const std::vector<NodeId> terms = TermRoots();
    roots.insert(roots.end(), terms.begin(), terms.end());
  }
  if (reduction && reduction->bounds)
    roots.insert(roots.end(), {reduction->bounds->begin, reduction->bounds->end});
  if (attention) roots.insert(roots.end(), {attention->queries, attention->keys, attention->score});
  return roots;
}

std::vector<NodeId> Kernel::Parameters() const {
  std::vector<NodeId> nodes = graph.Reach(Roots());
  std::erase_if(
      nodes, [&](NodeId id) { return graph[id].op != Op::kScalar && graph[id].op != Op::kSize; });
  return nodes;
}

Scratch Scratch::Of(const Kernel& kernel, int workers) {
  const Launcher& launcher = kernel.launcher;
  const int64_t cubes =
      std::min(launcher.grid(), std::max(launcher.sharers(), launcher.tiles() * launcher.splits()));
  const int64_t sums = SaturatingMultiply(kernel.nest.slabs, kernel.nest.slab_bytes);
  const bool split = launcher.partials() > 0;
  const int64_t own = SaturatingMultiply(sums, kernel.nest.spare_slabs + (split ? 0 : 1));
  Scratch scratch{.workers = static_cast<int>(std::min<int64_t>(workers, cubes)),
                  .worker_bytes = SaturatingAdd(kernel.nest.stage_bytes, own),
                  .partial_bytes = split ? sums : 0};
  scratch.total_bytes =
      SaturatingAdd(SaturatingMultiply(scratch.workers, scratch.worker_bytes),
                    SaturatingMultiply(launcher.partials(), scratch.partial_bytes));
  return scratch;
}

}  // namespace tilepool
