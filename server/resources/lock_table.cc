#include "server/resources/lock_table.h"

#include <algorithm>
#include <utility>

#include "core/status.h"

namespace tilepool {

LockTable::Ticket::Ticket(LockTable& table, absl::Span<const Claim> claims) : mutex_(table.mutex_) {
  for (const Claim& claim : claims) places_.push_back({.claim = claim, .ticket = this});
  std::ranges::sort(places_, {}, [](const Place& place) {
    return std::pair(place.claim.lock, !place.claim.exclusive);
  });
  const auto repeats =
      std::ranges::unique(places_, {}, [](const Place& place) { return place.claim.lock; });
  places_.erase(repeats.begin(), repeats.end());

  const MutexLock guard(mutex_);
  for (Place& place : places_) {
    std::list<Place*>& waiting = place.claim.lock->waiting_;
    if (waiting.empty() && TryToGrant(place)) continue;
    place.position = waiting.insert(waiting.end(), &place);
  }
}

LockTable::Ticket::~Ticket() {
  const MutexLock guard(mutex_);
  for (const Place& place : places_) {
    Lock& lock = *place.claim.lock;
    if (place.granted) {
      --lock.holders_;
    } else {
      lock.waiting_.erase(place.position);
    }
    Advance(lock);
  }
}

absl::Status LockTable::Ticket::Wait(StillWanted still_wanted) {
  while (true) {
    {
      MutexLock guard(mutex_);
      if (std::ranges::all_of(places_, &Place::granted)) return absl::OkStatus();
      guard.WaitFor(granted_, kCheckInterval);
    }
    RETURN_IF_ERROR(still_wanted());
  }
}

bool LockTable::Ticket::TryToGrant(Place& place) {
  Lock& lock = *place.claim.lock;
  if (lock.holders_ > 0 && (lock.exclusive_ || place.claim.exclusive)) return false;
  ++lock.holders_;
  lock.exclusive_ = place.claim.exclusive;
  place.granted = true;
  return true;
}

void LockTable::Ticket::Advance(Lock& lock) {
  while (!lock.waiting_.empty() && TryToGrant(*lock.waiting_.front())) {
    lock.waiting_.front()->ticket->granted_.notify_one();
    lock.waiting_.pop_front();
  }
}

}  // namespace tilepool
