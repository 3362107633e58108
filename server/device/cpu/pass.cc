#include "server/device/cpu/pass.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"

namespace tilepool {
namespace {

// In the nanoseconds of a kernel's cost. Less work is over before another thread could wake.
constexpr double kLeastSharedCost = 20e3;
constexpr double kMostBounds = 1024;  // That are looked at to trim one share.
constexpr int64_t kMergedAtOnce = 32;

// Where the box covers an axis of the chain, lets its lines run on into the next.
void JoinChain(const std::vector<int>& chain, const Tiling& tiling, Region& box) {
  int64_t length = 1;
  for (size_t i = 1; i < chain.size(); ++i) {
    tile::Span& line = box[chain[0]];
    length *= tiling.axes[chain[i - 1]].size;
    if (line.size() != length) return;
    tile::Span& outer = box[chain[i]];
    line.end = length * outer.size();
    outer.end = outer.begin + 1;
  }
}

// Orders this thread's non-temporal writes before its later ones. After each step, it would keep
// them from overlapping with the next one's arithmetic.
void FinishStreaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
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

Pass::Pass(const CompiledKernel& compiled, const SteppedShares& shares,
           const tile::Argument* arguments, std::byte* scratch)
    : seats_(std::min<int64_t>(std::get<CpuSteps>(compiled.kernel.on_target).scratch.workers,
                               shares.cubes())),
      compiled_(compiled),
      tiling_(compiled.kernel.tiling),
      steps_(std::get<CpuSteps>(compiled.kernel.on_target)),
      shares_(shares),
      arguments_(arguments),
      partials_(scratch + (steps_.scratch.workers * steps_.scratch.worker_bytes)) {
  int64_t cube = 0;
  int64_t seats_left = std::ssize(seats_);
  for (Seat& seat : seats_) {
    seat.next_cube = cube;
    seat.end_cube = cube += (shares.cubes() - cube) / seats_left--;
    seat.scratch = scratch;
    scratch += steps_.scratch.worker_bytes;
  }
}

void Pass::Run(Workers& workers, Clock::time_point deadline, PreparedCopy* copy,
               std::vector<Region>* finished) {
  copy_ = shares_.merges() ? nullptr : copy;
  const bool reports = finished != nullptr && shares_.finishes_tiles();
  const auto count = static_cast<int>(seats_.size());
  // An estimate can be wrong, so a pass that needs a second slice is shared whatever its cost.
  const bool shared = std::exchange(has_run_, true) ||
                      (compiled_.kernel.cost >= kLeastSharedCost && !shares_.merges()) ||
                      (shares_.merges() && shares_.cubes() > 1);
  workers.Run(shared ? count : 1, [&](int worker) {
    // Its own seat first, whose scratch is in its cache. Then those of workers that did not come.
    for (int i = 0; i < count; ++i) {
      Seat& seat = seats_[(worker + i) % count];
      if (!seat.taken.exchange(true) && !Work(seat, deadline, reports)) break;
    }
    if (steps_.streams) FinishStreaming();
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
    const Place place = PlaceOf(walk);
    tile::Step step = StepAt(seat, place);
    const bool goes_on = walk.Next();
    PieceState* filling = nullptr;
    std::optional<Region> next;  // The step points to it.
    if (steps_.stages) {
      next = goes_on ? walk.box() : FirstStepOfNextCube(seat);
      filling = NoteStages(seat, *steps_.stages, box, next ? &*next : nullptr, step);
    }
    seat.points += PointsIn(box);
    JoinChain(steps_.chain, tiling_, box);
    step.box = box.data();
    if (shares_.has_whole_tiles()) {
      MergeInGroups(step);
    } else if (steps_.stretch > 0) {
      AddToStretch(seat, place, step);
    } else {
      Call(step);
    }
    if (filling != nullptr) *filling = PreparedCopy::State::kFilled;
    if (!goes_on) {
      if (reports) seat.finished.push_back(walk.share());
      TakeShare(seat, false);
    }
    if (fault_.load(std::memory_order_relaxed) != 0 || Clock::now() >= deadline) return false;
  }
  return true;
}

void Pass::Call(const tile::Step& step) {
  if (const int fault = compiled_.entry(arguments_, &step); fault != 0) fault_ = fault;
}

// The first accumulator of each group takes the others, and then those first accumulators are
// merged likewise.
void Pass::MergeInGroups(tile::Step step) {
  while (step.partials >= kMergedAtOnce) {
    tile::Step group = step;
    group.last = false;
    for (int64_t first = 0; first < step.partials; first += kMergedAtOnce) {
      group.accumulator = static_cast<std::byte*>(step.accumulator) + (first * step.partial_bytes);
      group.partials = std::min(kMergedAtOnce - 1, step.partials - first);
      Call(group);
    }
    step.partials /= kMergedAtOnce;
    step.partial_bytes *= kMergedAtOnce;
  }
  Call(step);
}

// Finished stretches wait on a stack of accumulators, and are merged as a binary counter carries:
// the stack has an accumulator for each 1 in their number. The step's own accumulator is its
// bottom.
void Pass::AddToStretch(const Seat& seat, const Place& place, tile::Step step) {
  const auto accumulator_at = [&, bottom = static_cast<std::byte*>(step.accumulator)](int height) {
    const int64_t spare = ((height - 1) * steps_.accumulators) + place.accumulator;
    return height == 0 ? bottom
                       : seat.scratch + steps_.stage_bytes + (spare * steps_.accumulator_bytes);
  };
  const auto finished = static_cast<uint64_t>(place.steps_before / steps_.stretch);
  const int64_t within = place.steps_before % steps_.stretch;
  int height = std::popcount(finished);
  int merges = within + 1 == steps_.stretch ? std::countr_one(finished) : 0;
  if (place.is_last) merges = height;

  const bool drains = step.last;
  step.accumulator = accumulator_at(height);
  step.first = within == 0;
  step.last = drains && merges == 0;
  Call(step);

  step.merges = true;
  step.partials = 1;
  for (; merges > 0; --merges, --height) {
    step.accumulator = accumulator_at(height - 1);
    step.partial_bytes = accumulator_at(height) - accumulator_at(height - 1);
    step.last = drains && merges == 1;
    Call(step);
  }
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
  std::optional<Share> share = shares_.ShareOf(seat.cube, seat.turn);
  if (!share) return false;
  seat.share = *std::move(share);
  if (steps_.bounds) {
    seat.points += PointsIn(seat.share.box);
    Trim(seat.share.box, *steps_.bounds);
    seat.points -= PointsIn(seat.share.box);
  }
  seat.walk.emplace(shares_.loops, seat.share.box, tiling_.result_rank);
  return true;
}

std::optional<Region> Pass::FirstStepOfNextCube(const Seat& seat) const {
  const int64_t cube = seat.next_cube;
  std::optional<Share> share = cube < seat.end_cube ? shares_.ShareOf(cube, 0) : std::nullopt;
  if (!share) return std::nullopt;
  return Walk(shares_.loops, std::move(share->box), tiling_.result_rank).box();
}

void Pass::Trim(Region& box, const CpuSteps::Bounds& bounds) const {
  tile::Span& span = box[bounds.axis];
  const auto* loop = std::ranges::find(shares_.loops, bounds.axis, &Loop::axis);
  if (loop == shares_.loops.end() || span.size() <= loop->edge) return;
  std::vector<Loop> points;
  double count = 1;
  for (const int axis : Members(bounds.reads)) {
    points.push_back({.axis = axis, .edge = 1});
    count *= static_cast<double>(box[axis].size());
  }
  if (count > kMostBounds) return;

  tile::Span kept = {.begin = span.end, .end = span.begin};
  Walk results(points, box, tiling_.result_rank);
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

Pass::Place Pass::PlaceOf(const Walk& walk) const {
  Place place{
      .accumulator = walk.accumulator(), .steps_before = walk.steps_before(), .is_last = true};
  for (int axis = tiling_.result_rank; axis < tiling_.rank(); ++axis)
    place.is_last &= walk.box()[axis].end == walk.share()[axis].end;
  return place;
}

tile::Step Pass::StepAt(const Seat& seat, const Place& place) const {
  const int64_t partial_bytes = steps_.scratch.partial_bytes;
  const int64_t spare_bytes =
      steps_.spare_accumulators * steps_.accumulators * steps_.accumulator_bytes;
  const int64_t offset = place.accumulator * steps_.accumulator_bytes;
  std::byte* partial = partials_ + (seat.share.partial * partial_bytes) + offset;
  std::byte* own = seat.scratch + steps_.stage_bytes + spare_bytes + offset;
  const bool revisits = tiling_.revisits && shares_.merges();
  return {.streams = steps_.streams,
          .accumulator = partial_bytes > 0 && !revisits ? partial : own,
          .accumulator_elements = steps_.accumulator_elements,
          .first = place.steps_before == 0,
          .finishes = shares_.finishes_tiles(),
          .last = place.is_last && shares_.finishes_tiles(),
          .merges = shares_.merges(),
          .partials = seat.share.partials - 1,
          .partial_bytes = partial_bytes,
          .earlier = revisits ? partial - ((seat.share.partials - 1) * partial_bytes) : nullptr,
          .scratch = seat.scratch};
}

Pass::PieceState* Pass::NoteStages(Seat& seat, const CpuSteps::Stages& stages, const Region& box,
                                   const Region* next, tile::Step& step) const {
  using enum PreparedCopy::State;
  const auto& [rows, columns, columns_offset, strip_offset, preparable] = stages;
  step.rows = seat.scratch;
  step.columns = seat.scratch + columns_offset;
  step.strip = seat.scratch + strip_offset;
  step.rows_are_staged = AreEqualOn(rows.spans, box, seat.last_step);
  seat.last_step = box;
  step.next = next != nullptr ? next->data() : nullptr;
  step.next_reads_rows = next != nullptr && !AreEqualOn(rows.reads, box, *next);
  step.next_reads_columns = next != nullptr && !AreEqualOn(columns.reads, box, *next);

  if (copy_ != nullptr && preparable) {
    if (step.next_reads_columns) {
      if (const Piece piece = PieceOf(*preparable, *next); piece.state == kFilled) {
        step.next_reads_columns = false;
        step.next_prepared = piece.addresses;
      }
    }
    // A piece that another worker is filling is staged again, which beats waiting for it.
    const Piece piece = PieceOf(*preparable, box);
    PreparedCopy::State state = piece.state;
    const bool fills = state == kEmpty && piece.state.compare_exchange_strong(state, kFilling);
    if (fills || state == kFilled) {
      step.columns = std::bit_cast<void*>(piece.addresses.begin);
      step.columns_are_staged = !fills;
      return fills ? &piece.state : nullptr;
    }
  }
  step.columns_are_staged = AreEqualOn(columns.spans, box, seat.staged_columns);
  if (!step.columns_are_staged) seat.staged_columns = box;
  return nullptr;
}

Pass::Piece Pass::PieceOf(const CpuSteps::Preparable& preparable, const Region& box) const {
  int64_t number = 0;
  for (const Loop& cut : preparable.cuts) {
    number = (number * CeilDivide(tiling_.axes[cut.axis].size, cut.edge)) +
             (box[cut.axis].begin / cut.edge);
  }
  const int64_t begin =
      static_cast<int64_t>(copy_->memory->address()) + (number * preparable.piece_bytes);
  return {.state = copy_->pieces[number],
          .addresses = {.begin = begin, .end = begin + preparable.piece_bytes}};
}

bool Pass::done() const {
  return std::ranges::none_of(seats_, [](const Seat& seat) {
    return seat.walk.has_value() || seat.next_cube < seat.end_cube;
  });
}

double Pass::progress() const {
  double all = 1;
  for (int axis = 0; axis < tiling_.rank(); ++axis)
    all *= static_cast<double>(tiling_.axes[axis].size);
  double points = 0;
  for (const Seat& seat : seats_) points += seat.points;
  return shares_.merges() || all == 0 ? 1 : std::min(points / all, 1.0);
}

}  // namespace tilepool
