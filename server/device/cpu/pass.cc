#include "server/device/cpu/pass.h"

#include <algorithm>
#include <utility>

namespace tilepool {
namespace {

// In the nanoseconds of Nest::cost. Less work is over before another thread could wake.
constexpr double kLeastSharedCost = 20e3;

// Where the box covers an axis of the chain, lets its lines run on into the next.
void JoinChain(const Kernel& kernel, Box& box) {
  const std::vector<int>& chain = kernel.nest.chain;
  int64_t length = 1;
  for (size_t i = 1; i < chain.size(); ++i) {
    tile::Span& line = box[chain[0]];
    length *= kernel.launcher.size(chain[i - 1]);
    if (line.size() != length) return;
    tile::Span& outer = box[chain[i]];
    line.end = length * outer.size();
    outer.end = outer.begin + 1;
  }
}

bool AreEqualOn(AxisSet axes, const Box& a, const Box& b) {
  return a.size() == b.size() &&
         std::ranges::all_of(Members(axes), [&](int axis) { return a[axis] == b[axis]; });
}

}  // namespace

Pass::Pass(const CompiledKernel& compiled, const Schedule& schedule,
           const tile::Argument* arguments, std::byte* scratch)
    : compiled_(compiled),
      kernel_(compiled.kernel),
      schedule_(schedule),
      arguments_(arguments),
      partials_(scratch + (compiled.scratch.workers * compiled.scratch.worker_bytes)),
      seats_(std::min<int64_t>(compiled.scratch.workers, schedule.cubes())) {
  for (Seat& seat : seats_) {
    seat.scratch = scratch;
    scratch += compiled.scratch.worker_bytes;
  }
}

void Pass::Run(Workers& workers, Clock::time_point deadline, std::vector<Box>* finished) {
  const bool reports = finished != nullptr && schedule_.finishes_tiles();
  const auto count = static_cast<int>(seats_.size());
  // An estimate can be wrong, so a pass that needs a second slice is shared whatever its cost.
  const bool shared = next_cube_ > 0 ||
                      (kernel_.nest.cost >= kLeastSharedCost && !schedule_.merges()) ||
                      (schedule_.merges() && schedule_.cubes() > 1);
  workers.Run(shared ? count : 1, [&](int worker) {
    // Its own seat first, whose scratch is in its cache. Then those of workers that did not come.
    for (int i = 0; i < count; ++i) {
      Seat& seat = seats_[(worker + i) % count];
      if (!seat.taken.exchange(true) && !Work(seat, deadline, reports)) return;
    }
  });
  for (Seat& seat : seats_) {
    seat.taken = false;
    if (reports) finished->insert(finished->end(), seat.finished.begin(), seat.finished.end());
    seat.finished.clear();
  }
}

bool Pass::Work(Seat& seat, Clock::time_point deadline, bool reports) {
  while (seat.walk || TakeShare(seat, true)) {
    Walk& walk = *seat.walk;  // NOLINT(bugprone-unchecked-optional-access): TakeShare set it.
    RunStep(seat, walk);
    if (!walk.Next()) {
      if (reports) seat.finished.push_back(walk.share());
      TakeShare(seat, false);
    }
    if (fault_.load(std::memory_order_relaxed) != 0 || Clock::now() >= deadline) return false;
  }
  return true;
}

bool Pass::TakeShare(Seat& seat, bool new_cube) {
  seat.walk.reset();
  if (new_cube) seat.cube = next_cube_++;
  seat.turn = new_cube ? 0 : seat.turn + 1;
  std::optional<Share> share =
      seat.cube < schedule_.cubes() ? schedule_.ShareOf(seat.cube, seat.turn) : std::nullopt;
  if (!share) return false;
  seat.share = *std::move(share);
  seat.walk.emplace(schedule_.loops(), seat.share.box);
  return true;
}

void Pass::RunStep(Seat& seat, const Walk& walk) {
  const Nest& nest = kernel_.nest;
  Box box = walk.box();
  tile::Step step{.box = box.data(),
                  .slab_elements = nest.slab_elements,
                  .merges = schedule_.merges(),
                  .partials = seat.share.more_partials,
                  .partial_bytes = compiled_.scratch.partial_bytes};
  double points = 1;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    points *= static_cast<double>(box[axis].size());
    if (axis < kernel_.result_rank) continue;
    step.first &= box[axis].begin == walk.share()[axis].begin;
    step.last &= box[axis].end == walk.share()[axis].end;
  }
  step.last &= schedule_.finishes_tiles();
  std::byte* slabs = step.partial_bytes > 0 ? partials_ + (seat.share.partial * step.partial_bytes)
                                            : seat.scratch + nest.stage_bytes;
  step.slab = slabs + (walk.slab() * nest.slab_bytes);

  if (kernel_.contraction && nest.staging) {
    const Contraction& contraction = *kernel_.contraction;
    const auto is_staged = [&](NodeId operand, AxisSet own) {
      return AreEqualOn(kernel_.graph[operand].axes | own | kernel_.reduced_axes(), box,
                        seat.staged);
    };
    step.rows = seat.scratch;
    step.columns = seat.scratch + nest.staging->columns_offset;
    step.strip = seat.scratch + nest.staging->strip_offset;
    step.rows_are_staged = is_staged(contraction.rows, contraction.row_axes);
    step.columns_are_staged = is_staged(contraction.columns, contraction.column_axes);
    seat.staged = box;
  }
  JoinChain(kernel_, box);
  if (const int fault = compiled_.entry(arguments_, &step); fault != 0) fault_ = fault;
  seat.points += points;
}

bool Pass::done() const {
  return next_cube_ >= schedule_.cubes() &&
         std::ranges::none_of(seats_, [](const Seat& seat) { return seat.walk.has_value(); });
}

double Pass::progress() const {
  double all = 1;
  for (int axis = 0; axis < kernel_.rank(); ++axis)
    all *= static_cast<double>(kernel_.launcher.size(axis));
  double points = 0;
  for (const Seat& seat : seats_) points += seat.points;
  return schedule_.merges() || all == 0 ? 1 : std::min(points / all, 1.0);
}

}  // namespace tilepool
