#include "server/device/launch/tiles.h"

#include <algorithm>
#include <utility>

namespace tilepool {
namespace {

// If the two make a box, `box` becomes it.
bool Absorb(Region& box, const Region& other) {
  const auto [mine, theirs] = std::ranges::mismatch(box, other);
  if (mine == box.end() || !std::equal(mine + 1, box.end(), theirs + 1)) return false;
  if (mine->end != theirs->begin && theirs->end != mine->begin) return false;
  *mine = {.begin = std::min(mine->begin, theirs->begin), .end = std::max(mine->end, theirs->end)};
  return true;
}

}  // namespace

std::vector<Region> TilesOf(const Shares& shares, tile::Span cubes, tile::Span turns) {
  std::vector<Region> boxes;
  for (int64_t turn = turns.begin; turn < turns.end; ++turn) {
    for (int64_t cube = cubes.begin; cube < std::min(cubes.end, shares.cubes()); ++cube) {
      std::optional<Share> share = shares.ShareOf(cube, turn);
      if (!share) continue;
      while (!boxes.empty() && Absorb(share->box, boxes.back())) boxes.pop_back();
      boxes.push_back(std::move(share->box));
    }
  }
  return boxes;
}

void ReportTiles(const ExecutableKernel& kernel, int output, absl::Span<const Region> boxes,
                 std::vector<FinishedTile>& finished) {
  for (const Region& box : boxes) {
    FinishedTile& tile = finished.emplace_back(FinishedTile{.output = output});
    for (const int axis : kernel.left) {
      tile.origin.push_back(box[axis].begin);
      tile.shape.push_back(box[axis].size());
    }
  }
}

}  // namespace tilepool
