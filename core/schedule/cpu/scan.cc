#include "core/schedule/cpu/scan.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {
namespace {

constexpr int kMostScannedLines = 4;
// With lines across the scan: the least rows that a step goes through side by side, and the least
// run of each, in points, that memory delivers at its pace.
constexpr double kScannedRows = 8;
constexpr double kLeastScannedRun = 1024;

// Of combining two totals, as LineCost counts.
double CostOfCombining(const Scan& scan) {
  if (scan.running == Running::kLogSumExp) return 10;
  return scan.running == Running::kRecurrence ? 8 : 2;
}

}  // namespace

Preference PreferScan(CpuSchedule& schedule, const Scan& scan, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const int scanned = kernel.result_rank;
  schedule.permutes = true;
  double point_cost = HUGE_VAL;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    const LineCost line(schedule, axis, target.lanes);
    const double combinings = axis == scanned ? 2 + std::log2(target.lanes) : 1;
    const double cost =
        (line.Of(kernel.TermRoots()) + line.OfStore() + (combinings * CostOfCombining(scan))) /
        line.BusyLanes(schedule.graph.TypicalVolume(Only(axis)));
    if (cost <= point_cost) std::tie(point_cost, schedule.line_axis) = std::pair(cost, axis);
  }
  schedule.results = OrderWith(kernel.result_axes(), schedule.line_axis);
  schedule.reduced = {scanned};
  schedule.peels = schedule.graph.Reach(schedule.Roots()).size() <= kMostPeeledNodes / 2;

  const Edges extents = ExtentsOf(kernel);
  const double point_time = point_cost * kNanosecondsPerCost;
  const double points = kStepTime / point_time;
  schedule.cost = point_time * VolumeOf(extents, schedule.results) * VolumeOf(extents, {scanned});
  Scanning& loop = schedule.main_loop.emplace<Scanning>();
  const bool is_along = schedule.line_axis == scanned;
  if (!is_along) {
    const int64_t lines = schedule.graph.axes()[schedule.line_axis].typical() / target.lanes;
    const int most = kMostScannedLines * 4 / std::min(scan.total_bytes(), 8);
    loop.lines = static_cast<int>(
        std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(lines, 1, most))));
  }
  Preference preferred{.units = Edges(kernel.rank()), .granule = Edges(kernel.rank(), 1)};
  preferred.granule[schedule.line_axis] = int64_t{loop.lines} * target.lanes;
  Edges step = preferred.granule;
  if (!is_along) {
    const double share = VolumeOf(extents, schedule.results) / (2 * target.workers);
    Grow(step, extents, schedule.results,
         std::max(kLeastScannedRun, std::min(share, points / kScannedRows)));
  }
  Grow(step, extents, {scanned},
       is_along
           ? points
           : std::max(kScannedRows, std::min(points / VolumeOf(step, schedule.results),
                                             kLeastScannedRun * kScannedRows /
                                                 static_cast<double>(step[schedule.line_axis]))));
  if (is_along) Grow(step, extents, schedule.results, points / VolumeOf(step, {scanned}));
  ShareOut(schedule, step, target.workers, preferred);
  // A split reads everything twice, so it is only for workers that would have nothing.
  double tiles = 1;
  for (const int axis : schedule.results)
    tiles *= static_cast<double>(CeilDivide(extents[axis], preferred.cube[axis]));
  if (2 * tiles > target.workers) preferred.splits = 1;
  return preferred;
}

void SizeScan(CpuSchedule& schedule, const Edges& step, const Target& target) {
  int64_t lines = 1;
  for (const int axis : schedule.results)
    lines = SaturatingMultiply(
        lines, CeilDivide(step[axis], axis == schedule.line_axis ? target.lanes : 1));
  // A carry has two totals.
  const int64_t carry_bytes =
      int64_t{2} * target.lanes * std::get<Scan>(schedule.kernel->family).total_bytes();
  schedule.accumulator_bytes = RoundUp(SaturatingMultiply(lines, carry_bytes), 128);
}

}  // namespace tilepool
