#include "server/device/cpu/walk.h"

#include <algorithm>
#include <utility>

namespace tilepool {

SteppedShares::SteppedShares(const Tiling& tiling, const CpuSteps& steps, bool merges)
    : Shares(tiling, merges) {
  for (const Loop& loop : steps.loops) {
    if (!has_whole_tiles() || loop.axis < tiling.result_rank) loops.push_back(loop);
  }
}

Walk::Walk(absl::Span<const Loop> loops, Region share, int result_rank)
    : loops_(loops),
      share_(std::move(share)),
      box_(share_),
      wheels_(loops.size()),
      result_rank_(result_rank) {
  Descend(0);
}

void Walk::Descend(size_t first) {
  for (size_t i = first; i < loops_.size(); ++i) {
    tile::Span& span = box_[loops_[i].axis];
    wheels_[i] = {.whole = span, .turns = 0, .steps_before = steps_before_};
    span.end = span.begin + std::min(loops_[i].edge, span.size());
  }
}

bool Walk::Next() {
  for (size_t i = loops_.size(); i-- > 0;) {
    const Loop& loop = loops_[i];
    Wheel& wheel = wheels_[i];
    tile::Span& span = box_[loop.axis];
    if (span.end < wheel.whole.end) {
      span = {.begin = span.end, .end = span.end + std::min(loop.edge, wheel.whole.end - span.end)};
      ++wheel.turns;
      accumulator_ += loop.accumulator_stride;
      steps_before_ = loop.axis < result_rank_ ? wheel.steps_before : steps_before_ + 1;
      Descend(i + 1);
      return true;
    }
    span = wheel.whole;
    accumulator_ -= wheel.turns * loop.accumulator_stride;
  }
  return false;
}

}  // namespace tilepool
