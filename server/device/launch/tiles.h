// Tells a stream which tiles are finished.

#ifndef SERVER_DEVICE_LAUNCH_TILES_H_
#define SERVER_DEVICE_LAUNCH_TILES_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "server/device/device.h"
#include "server/device/launch/shares.h"

namespace tilepool {

// The shares that `cubes` have in `turns`. Those that follow each other and make a box are joined,
// which leaves only a few boxes, even of tiles that are reversed or swizzled.
std::vector<Region> TilesOf(const Shares& shares, tile::Span cubes, tile::Span turns);

void ReportTiles(const ExecutableKernel& kernel, int output, absl::Span<const Region> boxes,
                 std::vector<FinishedTile>& finished);

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_TILES_H_
