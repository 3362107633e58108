#include "server/device/cpu/pass.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tilepool {
namespace {

// In the nanoseconds of Nest::cost. Less work is over before another thread could wake.
constexpr double kLeastSharedCost = 20e3;
constexpr double kMostBounds = 1024;  // That are looked at to trim one share.

// Where the box covers an axis of the chain, lets its lines run on into the next.
void JoinChain(const Kernel& kernel, Region& box) {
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

double PointsIn(const Region& box) {
  double points = 1;
  for (const tile::Span& span : box) points *= static_cast<double>(span.size());
  return points;
}

bool AreEqualOn(AxisSet axes, const Region& a, const Region& b) {
  if (a.size() != b.size()) return false;
  for (; axes != 0; axes &= axes - 1) {
    if (a[std::countr_zero(axes)] != b[std::countr_zero(axes)]) return false;
  }
  return true;
}

}  // namespace

Pass::Pass(const CompiledKernel& compiled, const SteppedSchedule& schedule,
           const tile::Argument* arguments, std::byte* scratch)
    : seats_(std::min<int64_t>(compiled.scratch.workers, schedule.cubes())),
      compiled_(compiled),
      kernel_(compiled.kernel),
      schedule_(schedule),
      arguments_(arguments),
      partials_(scratch + (compiled.scratch.workers * compiled.scratch.worker_bytes)) {
  int64_t cube = 0;
  int64_t seats_left = std::ssize(seats_);
  for (Seat& seat : seats_) {
    seat.next_cube = cube;
    seat.end_cube = cube += (schedule.cubes() - cube) / seats_left--;
    seat.scratch = scratch;
    scratch += compiled.scratch.worker_bytes;
  }
}

void Pass::Run(Workers& workers, Clock::time_point deadline, std::vector<Region>* finished) {
  const bool reports = finished != nullptr && schedule_.finishes_tiles();
  const auto count = static_cast<int>(seats_.size());
  // An estimate can be wrong, so a pass that needs a second slice is shared whatever its cost.
  const bool shared = std::exchange(has_run_, true) ||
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
    if (finished != nullptr)
      finished->insert(finished->end(), seat.finished.begin(), seat.finished.end());
    seat.finished.clear();
  }
}

bool Pass::Work(Seat& seat, Clock::time_point deadline, bool reports) {
  while (seat.walk || TakeShare(seat, true)) {
    Walk& walk = *seat.walk;  // NOLINT(bugprone-unchecked-optional-access): TakeShare set it.
    Region box = walk.box();
    tile::Step step = StepAt(seat, walk);
    const bool goes_on = walk.Next();
    NoteStages(seat, box, goes_on ? &walk.box() : nullptr, step);
    seat.points += PointsIn(box);
    JoinChain(kernel_, box);
    step.box = box.data();
    if (const int fault = compiled_.entry(arguments_, &step); fault != 0) fault_ = fault;
    if (!goes_on) {
      if (reports) seat.finished.push_back(walk.share());
      TakeShare(seat, false);
    }
    if (fault_.load(std::memory_order_relaxed) != 0 || Clock::now() >= deadline) return false;
  }
  return true;
}

bool Pass::TakeCube(Seat& seat) {
  for (size_t i = 0; i < seats_.size(); ++i) {
    Seat& owner = seats_[(&seat - seats_.data() + i) % seats_.size()];
    if (owner.next_cube >= owner.end_cube) continue;
    seat.cube = owner.next_cube++;
    if (seat.cube < owner.end_cube) return true;
  }
  return false;
}

bool Pass::TakeShare(Seat& seat, bool new_cube) {
  seat.walk.reset();
  if (new_cube && !TakeCube(seat)) return false;
  seat.turn = new_cube ? 0 : seat.turn + 1;
  std::optional<Share> share = schedule_.ShareOf(seat.cube, seat.turn);
  if (!share) return false;
  seat.share = *std::move(share);
  if (kernel_.reduction && kernel_.reduction->bounds) {
    seat.points += PointsIn(seat.share.box);
    Trim(seat.share.box, *kernel_.reduction->bounds);
    seat.points -= PointsIn(seat.share.box);
  }
  seat.walk.emplace(schedule_.loops, seat.share.box);
  return true;
}

void Pass::Trim(Region& box, const WalkBounds& bounds) const {
  tile::Span& span = box[bounds.axis];
  const auto* loop = std::ranges::find(schedule_.loops, bounds.axis, &Loop::axis);
  if (loop == schedule_.loops.end() || span.size() <= loop->edge) return;
  std::vector<Loop> points;
  double count = 1;
  for (const int axis :
       Members(kernel_.graph[bounds.begin].axes | kernel_.graph[bounds.end].axes)) {
    points.push_back({.axis = axis, .edge = 1});
    count *= static_cast<double>(box[axis].size());
  }
  if (count > kMostBounds) return;

  tile::Span kept = {.begin = span.end, .end = span.begin};
  Walk results(points, box);
  do {
    tile::Span one;
    compiled_.bounds(arguments_, results.box().data(), &one);
    one = {.begin = std::max(one.begin, span.begin), .end = std::min(one.end, span.end)};
    if (one.begin < one.end)
      kept = {.begin = std::min(kept.begin, one.begin), .end = std::max(kept.end, one.end)};
  } while (results.Next());
  if (kept.begin >= kept.end) kept = {.begin = span.begin, .end = span.begin + 1};

  // The steps that are left stay as they were, and so do the bits.
  const int64_t short_by = (loop->edge - ((kept.end - span.begin) % loop->edge)) % loop->edge;
  span = {.begin = kept.begin - ((kept.begin - span.begin) % loop->edge),
          .end = kept.end + std::min(short_by, span.end - kept.end)};
}

tile::Step Pass::StepAt(const Seat& seat, const Walk& walk) const {
  const Nest& nest = kernel_.nest;
  tile::Step step{.streams = nest.streams,
                  .slab_elements = nest.slab_elements,
                  .last = schedule_.finishes_tiles(),
                  .merges = schedule_.merges(),
                  .partials = seat.share.more_partials,
                  .partial_bytes = compiled_.scratch.partial_bytes,
                  .scratch = seat.scratch};
  for (int axis = kernel_.result_rank; axis < kernel_.rank(); ++axis) {
    step.first &= walk.box()[axis].begin == walk.share()[axis].begin;
    step.last &= walk.box()[axis].end == walk.share()[axis].end;
  }
  std::byte* slabs = step.partial_bytes > 0 ? partials_ + (seat.share.partial * step.partial_bytes)
                                            : seat.scratch + nest.stage_bytes;
  step.slab = slabs + (walk.slab() * nest.slab_bytes);
  return step;
}

void Pass::NoteStages(Seat& seat, const Region& box, const Region* next, tile::Step& step) const {
  if (!kernel_.contraction || !kernel_.nest.staging) return;
  // A stage can be kept if the box has not moved on any axis that its operand has.
  const Contraction& contraction = *kernel_.contraction;
  AxisSet depth = kernel_.reduced_axes();
  if (const std::optional<Reduction>& sum = kernel_.reduction; sum && sum->bounds)
    depth |= kernel_.graph[sum->bounds->begin].axes | kernel_.graph[sum->bounds->end].axes;
  const AxisSet rows = kernel_.graph[contraction.rows].axes | depth;
  const AxisSet columns = kernel_.graph[contraction.columns].axes | depth;
  step.rows = seat.scratch;
  step.columns = seat.scratch + kernel_.nest.staging->columns_offset;
  step.strip = seat.scratch + kernel_.nest.staging->strip_offset;
  step.rows_are_staged = AreEqualOn(rows | contraction.row_axes, box, seat.staged);
  step.columns_are_staged = AreEqualOn(columns | contraction.column_axes, box, seat.staged);
  if (next != nullptr && !AreEqualOn(rows, box, *next)) step.next_rows = next->data();
  if (next != nullptr && !AreEqualOn(columns, box, *next)) step.next_columns = next->data();
  seat.staged = box;
}

bool Pass::done() const {
  return std::ranges::none_of(seats_, [](const Seat& seat) {
    return seat.walk.has_value() || seat.next_cube < seat.end_cube;
  });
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
