// The steps in which a worker does a share.

#ifndef SERVER_DEVICE_CPU_WALK_H_
#define SERVER_DEVICE_CPU_WALK_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/executable/cpu_steps.h"
#include "server/device/launch/shares.h"

namespace tilepool {

// One pass of a kernel: its shares, and the loops that cut each into steps.
struct SteppedShares : Shares {
  SteppedShares(const Tiling& tiling, const CpuSteps& steps, bool merges);

  absl::InlinedVector<Loop, 3> loops;
};

// Goes through the steps of one share, like an odometer. Overhanging tiles are clipped, and those
// that lie wholly outside never come up.
class Walk {
 public:
  // Keeps a reference to `loops`. The axes from `result_rank` on are reduced.
  Walk(absl::Span<const Loop> loops, Region share, int result_rank);

  [[nodiscard]] const Region& box() const { return box_; }
  [[nodiscard]] const Region& share() const { return share_; }
  [[nodiscard]] int64_t accumulator() const { return accumulator_; }
  // How many earlier steps had the same accumulator.
  [[nodiscard]] int64_t steps_before() const { return steps_before_; }

  // Moves on, and says whether there was another step.
  bool Next();

 private:
  struct Wheel {
    tile::Span whole;  // What the loops outside it left of its axis.
    int64_t turns;
    int64_t steps_before;  // At its first turn.
  };

  // Sets the loops from number `first` on to their first tiles.
  void Descend(size_t first);

  absl::Span<const Loop> loops_;
  Region share_;
  Region box_;
  absl::InlinedVector<Wheel, 8> wheels_;
  int result_rank_;
  int64_t accumulator_ = 0;
  int64_t steps_before_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_WALK_H_
