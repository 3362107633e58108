#include "core/schedule/cpu/schedule.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace tilepool {

const InPlace* CpuSchedule::decoder() const {
  const auto* in_place = std::get_if<InPlace>(&main_loop);
  return in_place != nullptr && in_place->repeats > 0 ? in_place : nullptr;
}

Scratch Scratch::Of(const CpuSchedule& schedule, int workers) {
  const Launcher& launcher = schedule.launcher;
  const int64_t cubes =
      std::min(launcher.grid(), std::max(launcher.sharers(), launcher.tiles() * launcher.splits()));
  const int64_t sums = SaturatingMultiply(schedule.accumulators, schedule.accumulator_bytes);
  const bool split = launcher.partials() > 0;
  const int64_t own = SaturatingMultiply(sums, schedule.spare_accumulators + (split ? 0 : 1));
  Scratch scratch{.workers = static_cast<int>(std::min<int64_t>(workers, cubes)),
                  .worker_bytes = SaturatingAdd(schedule.stage_bytes, own),
                  .partial_bytes = split ? sums : 0};
  scratch.total_bytes =
      SaturatingAdd(SaturatingMultiply(scratch.workers, scratch.worker_bytes),
                    SaturatingMultiply(launcher.partials(), scratch.partial_bytes));
  return scratch;
}

}  // namespace tilepool
