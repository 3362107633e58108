#include "core/schedule/neighbours.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/arithmetic.h"

namespace tilepool {
namespace {

constexpr int64_t kTriedSwizzle = 8;

class Neighbourhood {
 public:
  Neighbourhood(const Schedule& schedule, const Target& target)
      : schedule_(schedule),
        target_(target),
        space_(schedule.launcher.partitioning().space()),
        own_(schedule.launcher.partitioning().cuts()) {}

  std::vector<Cuts> Run() && {
    if (own_.levels.empty() || own_.levels[0].takers != Takers::kCubes) return {};
    for (size_t level = 0; level < own_.levels.size(); ++level) {
      if (own_.levels[level].takers != Takers::kUnits) ResizeEach(level);
    }
    Split();
    Restage();
    for (size_t level = 0; level < own_.levels.size(); ++level) {
      if (own_.levels[level].takers >= Takers::kPlanes) Reshape(level);
    }
    Reorder();
    ChangeLeaf();
    return std::move(found_);
  }

 private:
  void Offer(Cuts cuts) {
    if (cuts != own_ && std::ranges::count(found_, cuts) == 0 &&
        Partitioning::Make(space_, kernel_.result_rank, cuts).ok()) {
      found_.push_back(std::move(cuts));
    }
  }

  // Gives an axis about that edge in one level, and moves its other edges as little as they must.
  void SetEdge(Cuts& cuts, size_t level, int position, int64_t edge) const {
    const Axis& axis = space_.axis(position);
    std::vector<AxisSize>& own = cuts.levels[level].edges;
    if (!Find(own, axis)) own.push_back({.axis = axis, .size = edge});
    int64_t inner = 1;
    for (size_t i = cuts.levels.size(); i-- > 0;) {
      std::vector<AxisSize>& edges = cuts.levels[i].edges;
      const auto entry = std::ranges::find(edges, axis, &AxisSize::axis);
      if (entry == edges.end()) continue;
      const bool stays = i < level || (i > level && cuts.levels[i].takers == Takers::kUnits);
      const int64_t wanted = i == level ? edge : std::min(entry->size, stays ? kTooMany : edge);
      inner = entry->size = RoundUp(wanted, inner);
    }
  }

  void ResizeEach(size_t level) {
    const Level& own = own_.levels[level];
    for (int position = 0; position < space_.rank(); ++position) {
      const int64_t extent = space_.size(position);
      const bool may_cut = level == 0 && position < kernel_.result_rank;
      const int64_t edge = Find(own.edges, space_.axis(position)).value_or(may_cut ? extent : 0);
      for (const int64_t other : {edge < extent ? SaturatingMultiply(edge, 2) : 0, edge / 2}) {
        if (other == 0) continue;
        Cuts cuts = own_;
        SetEdge(cuts, level, position, other);
        Offer(std::move(cuts));
      }
    }
  }

  // Doubles one edge, and halves another.
  void Reshape(size_t level) {
    const std::vector<AxisSize>& edges = own_.levels[level].edges;
    for (int longer = 0; longer < space_.rank(); ++longer) {
      for (int shorter = 0; shorter < space_.rank(); ++shorter) {
        const int64_t first = Find(edges, space_.axis(longer)).value_or(0);
        const int64_t second = Find(edges, space_.axis(shorter)).value_or(0);
        if (longer == shorter || first == 0 || second < 2) continue;
        Cuts cuts = own_;
        SetEdge(cuts, level, longer, SaturatingMultiply(first, 2));
        SetEdge(cuts, level, shorter, second / 2);
        Offer(std::move(cuts));
      }
    }
  }

  void Split() {
    const Launcher& launcher = schedule_.launcher;
    int longest = -1;
    for (int position = kernel_.result_rank; position < space_.rank(); ++position) {
      if (longest < 0 || launcher.Count(position) > launcher.Count(longest)) longest = position;
    }
    if (longest < 0 || kernel_.Is<Rowwise>() || kernel_.Is<Tally>()) return;
    for (const int64_t runs : {2 * launcher.splits(), launcher.splits() / 2}) {
      if (runs == 0 || runs > launcher.Count(longest)) continue;
      Cuts cuts = own_;
      cuts.levels[0].across.clear();
      if (runs > 1) cuts.levels[0].across.push_back({.axis = space_.axis(longest), .size = runs});
      Offer(std::move(cuts));
    }
  }

  void Restage() {
    for (size_t level = 0; level < own_.levels.size(); ++level) {
      for (const int more : {1, -1}) {
        Cuts cuts = own_;
        if (std::optional<int64_t>& stages = cuts.levels[level].stages) *stages += more;
        Offer(std::move(cuts));
      }
    }
  }

  void Reorder() {
    if (!kernel_.Is<Contract>() || schedule_.launcher.tiles() < kTriedSwizzle * kTriedSwizzle)
      return;
    Cuts cuts = own_;
    std::optional<int64_t>& swizzle = cuts.levels[0].swizzle;
    swizzle = swizzle ? std::nullopt : std::optional(kTriedSwizzle);
    Offer(std::move(cuts));
  }

  void ChangeLeaf() {
    if (!kernel_.Is<Contract>() && !kernel_.Is<Pairwise>()) return;
    for (const Leaf leaf : target_.limits().leaves) {
      if (leaf != own_.leaf) Offer({.levels = {own_.levels[0]}, .leaf = leaf});
    }
  }

  const Schedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Target& target_;
  const Space& space_;
  const Cuts& own_;
  std::vector<Cuts> found_;
};

}  // namespace

std::vector<Cuts> NeighboursOf(const Schedule& schedule, const Target& target) {
  return Neighbourhood(schedule, target).Run();
}

}  // namespace tilepool
