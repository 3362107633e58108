#include "tests/gpusim/machine/mbarriers.h"

#include <cinttypes>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/lanes.h"

namespace gpusim {
namespace {

constexpr int64_t kMostCount = (1 << 20) - 1;
constexpr uint32_t kMbarrierBytes = 8;

}  // namespace

void Mbarrier::Change(int64_t arrivals, int64_t bytes) {
  arrivals_pending += arrivals;
  bytes_pending += bytes;
  if (arrivals_pending < 0) Fail(kUndefined, "an mbarrier has more arrivals than its count");
  if (bytes_pending > kMostCount || bytes_pending < -kMostCount) {
    Fail(kUndefined, "an mbarrier cannot track %" PRId64 " bytes", bytes_pending);
  }
  if (arrivals_pending > 0 || bytes_pending != 0) return;
  ++phase;
  arrivals_pending = count;
  completed = gathering;
}

void Mbarriers::Reset() {
  barriers_.clear();
  transfers_.clear();
}

void Mbarriers::Initialize(uint32_t address, Actor actor, int64_t count) {
  if (count < 1 || count > kMostCount) Fail(kUndefined, "an mbarrier cannot count %" PRId64, count);
  shared_.Write({address, kMbarrierBytes}, actor, Use::kWrite);
  const auto [place, fresh] = barriers_.try_emplace(address);
  const int number = fresh ? barriers_.size() - 1 + 32 * rank_ : place->second.number;
  place->second = {.number = number, .count = count, .arrivals_pending = count};
}

Mbarrier& Mbarriers::At(uint32_t address, Actor actor) {
  shared_.Read({address, kMbarrierBytes}, actor, Use::kAtomicRead);
  const auto found = barriers_.find(address);
  if (found == barriers_.end() || found->second.count == 0) {
    Fail(FirstLane(actor.lanes), kUndefined, "uninitialised mbarrier at %u", address);
  }
  return found->second;
}

bool Mbarriers::Land(uint64_t choice) {
  if (transfers_.empty()) return false;
  // Transfers overtake each other, but not those to the same barrier: they may be of a later phase.
  const Mbarrier* barrier = transfers_[choice % transfers_.size()].barrier;
  auto first = transfers_.begin();
  while (first->barrier != barrier) ++first;
  const Transfer transfer = std::move(*first);
  transfers_.erase(first);
  const Stamp stamp = ordering_.NowFor(barrier->number);
  for (const Piece piece : transfer.pieces)
    shared_.EndCopy(piece, stamp, transfer.line, transfer.use);
  ordering_.Publish(stamp, transfer.barrier->gathering);
  transfer.barrier->Change(-transfer.arrivals, -transfer.bytes);
  return true;
}

}  // namespace gpusim
