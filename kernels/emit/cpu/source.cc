#include "kernels/emit/cpu/source.h"

#include <variant>

#include "absl/functional/overload.h"
#include "kernels/emit/cpu/in_place.h"
#include "kernels/emit/cpu/ordered.h"
#include "kernels/emit/cpu/pairwise.h"
#include "kernels/emit/cpu/rowwise.h"
#include "kernels/emit/cpu/sliding.h"
#include "kernels/emit/cpu/staged.h"
#include "kernels/emit/cpu/transposed.h"

namespace tilepool {

std::string EmitForCpu(const CpuSchedule& schedule, const Target& target) {
  return std::visit(
      absl::Overload(
          [&](const InPlace& loop) { return EmitInPlace(schedule, loop, target.lanes); },
          [&](const Transposing& loop) { return EmitTransposed(schedule, loop, target.lanes); },
          [&](const Staging& loop) { return EmitStaged(schedule, loop, target.lanes); },
          [&](const Sliding& loop) { return EmitSliding(schedule, loop, target.lanes); },
          [&](const Sweeping& loop) { return EmitRowwise(schedule, loop, target); },
          [&](const Scanning& loop) { return EmitScan(schedule, loop, target); },
          [&](const Ordering&) { return EmitOrder(schedule, target); },
          [&](const Tallying&) { return EmitTally(schedule, target); },
          [&](const Scoring& loop) { return EmitPairwise(schedule, loop, target); }),
      schedule.main_loop);
}

}  // namespace tilepool
