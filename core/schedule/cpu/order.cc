#include "core/schedule/cpu/order.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {
namespace {

// In nanoseconds.
constexpr double kMergeTime = 1.2;  // Of an entry, at one level of a merge sort.
constexpr double kCountTime = 1;    // Of a term.
constexpr double kPlaceTime = 3;

// The result axes that are not among `last`, and then those.
AxisOrder ResultsEndingIn(const Kernel& kernel, const AxisOrder& last) {
  AxisOrder order = OrderWith(kernel.result_axes() & ~SetOf(last), -1);
  order.insert(order.end(), last.begin(), last.end());
  return order;
}

// For rows that take `row_time` each. A step has all of the axes `whole`.
Preference PreferRows(CpuSchedule& schedule, AxisSet whole, double row_time, double terms_in_step,
                      const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Edges extents = ExtentsOf(kernel);
  Preference preferred{.units = Edges(kernel.rank()), .granule = Edges(kernel.rank(), 1)};
  preferred.granule[schedule.line_axis] = target.lanes;
  for (const int axis : Members(whole))
    preferred.granule[axis] = RoundUp(extents[axis], target.lanes);
  const AxisOrder rows = OrderWith(kernel.result_axes() & ~whole, -1);
  schedule.cost = row_time * VolumeOf(extents, rows);
  Edges step = preferred.granule;
  Grow(step, extents, {schedule.line_axis}, terms_in_step);
  Grow(step, extents, rows, kStepTime / row_time);
  ShareOut(schedule, step, target.workers, preferred);
  return preferred;
}

}  // namespace

int64_t ShortlistRoom(int64_t ranks, int64_t terms) {
  constexpr int64_t kLeastSlack = 16;
  // Two entries' room is the list's own, and an offer needs one more.
  return RoundUp(std::min(ranks + std::max(ranks, kLeastSlack), terms + 1) + 2, 16);
}

double ShortlistTime(double ranks, double terms) {
  const double sorted = std::min(terms, 3 * ranks * (1 + std::log(std::max(terms / ranks, 1.0))));
  return kMergeTime * (sorted + 16) * std::log2(2 * ranks);
}

Preference PreferOrder(CpuSchedule& schedule, const Order& order, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Edges extents = ExtentsOf(kernel);
  schedule.main_loop = Ordering();
  schedule.permutes = true;
  schedule.line_axis = kernel.result_rank;
  schedule.reduced = {schedule.line_axis};
  schedule.results =
      ResultsEndingIn(kernel, OrderWith(order.ranking.axes(), order.ranking.rank_axis));
  schedule.peels = schedule.graph.Reach(schedule.Roots()).size() <= kMostPeeledNodes;

  const auto terms = static_cast<double>(extents[schedule.line_axis]);
  const auto ranks = static_cast<double>(extents[order.ranking.rank_axis]);
  const double term_time =
      kNanosecondsPerCost *
      LineCost(schedule, schedule.line_axis, target.lanes).Of(kernel.TermRoots()) / target.lanes;
  const double terms_in_step = std::max(kStepTime / term_time, 2 * ranks);
  Preference preferred =
      PreferRows(schedule, order.ranking.axes(), (terms * term_time) + ShortlistTime(ranks, terms),
                 terms_in_step, target);
  // Each share fills a shortlist of its own, which must be a small part of its work.
  preferred.splits =
      std::clamp<int64_t>(static_cast<int64_t>(terms / (256 * ranks)), 1, preferred.splits);
  return preferred;
}

Preference PreferTally(CpuSchedule& schedule, const Tally& tally, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  schedule.main_loop = Tallying();
  schedule.line_axis = tally.term_axis;
  schedule.reduced = OrderWith(kernel.reduced_axes(), tally.term_axis);
  schedule.results = OrderWith(kernel.result_axes(), tally.bin_axis);
  const double terms = kernel.graph.Volume(Only(tally.term_axis));
  Preference preferred = PreferRows(schedule, Only(tally.term_axis) | Only(tally.bin_axis),
                                    terms * (tally.start ? kPlaceTime : kCountTime), terms, target);
  preferred.splits = 1;
  return preferred;
}

void SizeOrder(CpuSchedule& schedule, const Edges& step) {
  const Kernel& kernel = *schedule.kernel;
  const Ranking& ranking = std::get<Order>(kernel.family).ranking;
  const Edges extents = ExtentsOf(kernel);
  schedule.accumulator_elements =
      ShortlistRoom(extents[ranking.rank_axis], extents[schedule.line_axis]);
  schedule.stage_bytes = schedule.accumulator_elements * ranking.entry_bytes();
  schedule.accumulator_bytes = schedule.stage_bytes;
  for (const int axis : Members(kernel.result_axes() & ~ranking.axes()))
    schedule.accumulator_bytes = SaturatingMultiply(schedule.accumulator_bytes, step[axis]);
}

}  // namespace tilepool
