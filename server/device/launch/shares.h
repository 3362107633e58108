// Which cube does what.

#ifndef SERVER_DEVICE_LAUNCH_SHARES_H_
#define SERVER_DEVICE_LAUNCH_SHARES_H_

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "core/executable/tiling.h"
#include "kernels/tile/step.h"

namespace tilepool {

// By axis.
using Region = absl::InlinedVector<tile::Span, 8>;

// What one cube does of one tile.
struct Share {
  Region box;
  // Under a split: where this share's sums are kept or, where a cube has the whole tile, its first.
  int64_t partial = 0;
  int64_t partials = 1;  // How many the tile has up to the end of the box.
};

// The cubes of one pass of a kernel. It keeps a reference to the tiling.
class Shares {
 public:
  // `merges` is for the second pass, if the tiling has one.
  Shares(const Tiling& tiling, bool merges) : tiling_(tiling), merges_(merges) {}

  [[nodiscard]] bool merges() const { return merges_; }
  [[nodiscard]] bool has_whole_tiles() const { return merges_ && !tiling_.revisits; }
  // Whether the end of a share is the end of its tile.
  [[nodiscard]] bool finishes_tiles() const { return merges_ || !tiling_.merges; }
  // Leaves out cubes that have no share.
  [[nodiscard]] int64_t cubes() const {
    return has_whole_tiles() ? tiling_.counts.tiles : tiling_.counts.cubes;
  }

  // Share number `turn` of `cube`, if it has so many.
  [[nodiscard]] std::optional<Share> ShareOf(int64_t cube, int64_t turn) const;

 private:
  const Tiling& tiling_;
  bool merges_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_SHARES_H_
