#include "server/pool/scheduler.h"

#include <algorithm>
#include <optional>

#include "core/status.h"

namespace tilepool {
namespace {

using Seconds = std::chrono::duration<double>;

// For this long after its last slice, an account is expected back.
constexpr std::chrono::milliseconds kPause(20);

}  // namespace

Scheduler::Account::Account(Scheduler& scheduler) : scheduler_(scheduler) {
  const MutexLock lock(scheduler_.mutex_);
  scheduler_.accounts_.push_back(this);
}

Scheduler::Account::~Account() {
  const MutexLock lock(scheduler_.mutex_);
  std::erase(scheduler_.accounts_, this);
}

Scheduler::Clock::duration Scheduler::slice_age() const {
  const MutexLock lock(mutex_);
  return holder_ != nullptr ? Clock::now() - held_since_ : Clock::duration::zero();
}

absl::Status Scheduler::Await(Turn& turn, StillWanted still_wanted) {
  {
    const MutexLock lock(mutex_);
    Account& account = turn.account_;
    account.time_ =
        std::max(account.time_, time_ - (Seconds(kMostCredit).count() / account.weight_));
    turn.position_ = account.waiting_.insert(account.waiting_.end(), &turn);
    turn.is_waiting_ = true;
    if (holder_ == nullptr || holder_ == &turn) PassOn();
    if (holder_ == &turn) return absl::OkStatus();
  }
  while (true) {
    {
      MutexLock lock(mutex_);
      if (holder_ != &turn) lock.WaitFor(turn.granted_, kCheckInterval);
    }
    RETURN_IF_ERROR(still_wanted());
    const MutexLock lock(mutex_);
    if (holder_ == &turn) return absl::OkStatus();
  }
}

void Scheduler::Charge(Account& account, double seconds, Clock::time_point now) {
  const MutexLock lock(mutex_);
  account.time_ += seconds / account.weight_;
  account.last_ran_ = now;
}

void Scheduler::Leave(Turn& turn) {
  const MutexLock lock(mutex_);
  if (std::exchange(turn.is_waiting_, false)) turn.account_.waiting_.erase(turn.position_);
  if (holder_ == &turn) PassOn();
}

void Scheduler::PassOn() {
  Account* next = nullptr;
  for (Account* account : accounts_) {
    if (!account->waiting_.empty() && (next == nullptr || account->time_ < next->time_)) {
      next = account;
    }
  }
  holder_ = nullptr;
  if (next == nullptr) return;

  time_ = std::max(time_, next->time_);
  held_since_ = Clock::now();
  const bool is_ahead =
      std::ranges::any_of(accounts_, [&, now = held_since_](const Account* other) {
        return other->time_ < next->time_ && now - other->last_ran_ < kPause;
      });
  holder_ = next->waiting_.front();
  next->waiting_.pop_front();
  holder_->is_waiting_ = false;
  holder_->budget_ = is_ahead ? kShortSlice : slice_;
  holder_->granted_.notify_one();
}

absl::Status Scheduler::Turn::RunSlice(Launch& launch, std::vector<FinishedTile>* finished,
                                       StillWanted still_wanted) {
  const Clock::time_point asked = Clock::now();
  if (absl::Status status = scheduler_.Await(*this, still_wanted); !status.ok()) {
    Release();
    return status;
  }
  const Clock::time_point start = Clock::now();
  waited_seconds_ += Seconds(start - asked).count();

  const double before = launch.device_seconds().value_or(0);
  absl::Status status = launch.RunSlice(budget_, finished);
  const Clock::time_point end = Clock::now();
  const double held = Seconds(end - start).count();
  const double busy = launch.device_seconds().value_or(held) - before;
  account_.busy_seconds_ += busy;
  // A GPU also idles while a slice is being queued and awaited, and that keeps others waiting too.
  scheduler_.Charge(account_, held, end);
  return status;
}

}  // namespace tilepool
