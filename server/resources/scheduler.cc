#include "server/resources/scheduler.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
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

absl::Status Scheduler::Account::TransferInTurns(int64_t size, int64_t step_size, Step step,
                                                 StillWanted still_wanted) {
  Turn turn(*this);
  for (int64_t done = 0; done < size;) {
    RETURN_IF_ERROR(still_wanted());
    RETURN_IF_ERROR(scheduler_.Await(turn, still_wanted));
    const Clock::time_point start = Clock::now();
    const absl::Cleanup charge = [&] { ChargeTransfer(start); };
    do {
      const int64_t end = std::min(size, done + step_size);
      RETURN_IF_ERROR(step(std::exchange(done, end), end));
    } while (done < size && Clock::now() - start < turn.budget_);
  }
  return absl::OkStatus();
}

absl::Status Scheduler::Account::TransferBeside(absl::FunctionRef<absl::Status()> transfer,
                                                StillWanted still_wanted) {
  Turn turn(*this);
  if (!scheduler_.LetRunBeside(*this)) RETURN_IF_ERROR(scheduler_.Await(turn, still_wanted));
  const Clock::time_point start = Clock::now();
  absl::Status status = transfer();
  ChargeTransfer(start);
  return status;
}

void Scheduler::Account::ChargeTransfer(Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  const double seconds = Seconds(end - start).count();
  transfer_seconds_ += seconds;
  scheduler_.Charge(*this, seconds, end);
}

Scheduler::Clock::duration Scheduler::slice_age() const {
  const MutexLock lock(mutex_);
  return holder_ != nullptr ? Clock::now() - held_since_ : Clock::duration::zero();
}

absl::Status Scheduler::Await(Turn& turn, StillWanted still_wanted) {
  {
    const MutexLock lock(mutex_);
    Account& account = turn.account_;
    LimitCredit(account);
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

bool Scheduler::LetRunBeside(Account& account) {
  const MutexLock lock(mutex_);
  LimitCredit(account);
  if (IsAhead(account, Clock::now())) return false;
  time_ = std::max(time_, account.time_);  // As when a slice starts.
  return true;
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

void Scheduler::LimitCredit(Account& account) const {
  account.time_ = std::max(account.time_, time_ - (Seconds(kMostCredit).count() / account.weight_));
}

bool Scheduler::IsAhead(const Account& account, Clock::time_point now) const {
  const Account* holding = holder_ != nullptr ? &holder_->account_ : nullptr;
  return std::ranges::any_of(accounts_, [&](const Account* other) {
    return other->time_ < account.time_ &&
           (other == holding || !other->waiting_.empty() || now - other->last_ran_ < kPause);
  });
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
  holder_ = next->waiting_.front();
  next->waiting_.pop_front();
  holder_->is_waiting_ = false;
  holder_->budget_ = IsAhead(*next, held_since_) ? kShortSlice : slice_;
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
  busy_seconds_ += busy;
  account_.busy_seconds_ += busy;
  // A GPU also idles while a slice is being queued and awaited, and that keeps others waiting too.
  scheduler_.Charge(account_, held, end);
  return status;
}

}  // namespace tilepool
