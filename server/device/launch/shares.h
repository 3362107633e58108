// Which cube does what.

#ifndef SERVER_DEVICE_LAUNCH_SHARES_H_
#define SERVER_DEVICE_LAUNCH_SHARES_H_

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "core/space/launcher.h"
#include "core/tensor/layout.h"
#include "kernels/tile/step.h"

namespace tilepool {

// By axis.
using Region = absl::InlinedVector<tile::Span, 8>;

// What one cube does of one tile.
struct Share {
  Region box;
  // Under a split: where this share's sums are kept or, in the second pass, the tile's first are.
  int64_t partial = 0;
  int64_t more_partials = 0;  // In the second pass: how many follow it.
};

// The cubes of one pass of a kernel. It keeps a reference to the launcher.
class Shares {
 public:
  // `merges` is for the second pass, which a kernel has if its launcher has partials. In it each
  // tile is a cube.
  Shares(const Launcher& launcher, bool merges);

  [[nodiscard]] bool merges() const { return merges_; }
  // Whether the end of a share is the end of its tile.
  [[nodiscard]] bool finishes_tiles() const { return merges_ || launcher_.partials() == 0; }
  // Leaves out cubes that have no share.
  [[nodiscard]] int64_t cubes() const { return cubes_; }

  // Share number `turn` of `cube`, if it has so many.
  [[nodiscard]] std::optional<Share> ShareOf(int64_t cube, int64_t turn) const;

 private:
  [[nodiscard]] Region TileAt(int64_t number) const;
  [[nodiscard]] Share PartialsOf(int64_t tile) const;
  [[nodiscard]] std::optional<Share> StreamedShareOf(int64_t cube, int64_t turn) const;
  // The coordinates of the steps [begin, end) on an axis.
  [[nodiscard]] tile::Span SpanOf(int axis, int64_t begin, int64_t end) const;

  const Launcher& launcher_;
  bool merges_;
  Sizes sizes_;
  Sizes edges_;
  Sizes counts_;
  Sizes runs_;
  int64_t swizzle_;
  uint32_t reversed_ = 0;
  int64_t steps_per_tile_ = 1;  // That stream-K shares out.
  int64_t cubes_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_SHARES_H_
