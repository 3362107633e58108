// Shares one device among teams, by weight.

#ifndef SERVER_RESOURCES_SCHEDULER_H_
#define SERVER_RESOURCES_SCHEDULER_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/device/device.h"
#include "server/resources/mutex.h"
#include "server/resources/still_wanted.h"

namespace tilepool {

// Thread-safe. Start-time fair queueing: each account has a virtual time, which its slices advance
// by what they took, over its weight. The next slice goes to the waiting account whose time is
// least, and within an account launches take turns. Transfers, which are the device's work on its
// memory outside kernels, advance the same time.
class Scheduler {
 public:
  using Clock = std::chrono::steady_clock;
  using Step = absl::FunctionRef<absl::Status(int64_t begin, int64_t end)>;

  static constexpr std::chrono::milliseconds kSlice{5};
  // Slices are this short while an account that is owed time is between two requests.
  static constexpr std::chrono::milliseconds kShortSlice{1};
  // An account that pauses keeps at most this much of the time that it did not use.
  static constexpr std::chrono::milliseconds kMostCredit{10};

  class Turn;

  // Used with one scheduler only, which it must not outlive.
  class Account {
   public:
    explicit Account(Scheduler& scheduler);
    ~Account();

    void set_weight(double weight) { weight_ = weight; }

    // Runs a transfer in slices on the calling thread, as `step(begin, end)` for ranges of
    // `step_size` that cover [0, size). A step should be short beside a slice, and must not wait.
    absl::Status TransferInTurns(int64_t size, int64_t step_size, Step step,
                                 StillWanted still_wanted);

    // Runs a short transfer that need not have the device to itself. It starts at once, beside any
    // slice, unless another account that is at work is owed time. Then it waits for a turn.
    absl::Status TransferBeside(absl::FunctionRef<absl::Status()> transfer,
                                StillWanted still_wanted);

    // The time spent in its launches' slices, by the device's clock if it has one.
    [[nodiscard]] double busy_seconds() const { return busy_seconds_; }
    [[nodiscard]] double transfer_seconds() const { return transfer_seconds_; }

   private:
    friend class Scheduler;

    void ChargeTransfer(Clock::time_point start);

    Scheduler& scheduler_;
    std::atomic<double> weight_ = 1;
    std::atomic<double> busy_seconds_ = 0;
    std::atomic<double> transfer_seconds_ = 0;

    // The scheduler's mutex guards the rest.
    double time_ = 0;
    Clock::time_point last_ran_;
    std::list<Turn*> waiting_;
  };

  // Replaces kSlice. Call it before any turn is taken.
  void set_slice(std::chrono::milliseconds slice) { slice_ = slice; }

  // How long the slice that is now running has taken, or 0.
  [[nodiscard]] Clock::duration slice_age() const;

 private:
  // These take the mutex.
  absl::Status Await(Turn& turn, StillWanted still_wanted);
  bool LetRunBeside(Account& account);
  void Charge(Account& account, double seconds, Clock::time_point now);
  void Leave(Turn& turn);

  void LimitCredit(Account& account) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whether an account that is at work has had less time for its weight than `account`.
  [[nodiscard]] bool IsAhead(const Account& account, Clock::time_point now) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PassOn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::chrono::milliseconds slice_ = kSlice;
  mutable Mutex mutex_;
  std::vector<Account*> accounts_ ABSL_GUARDED_BY(mutex_);
  double time_ ABSL_GUARDED_BY(mutex_) = 0;  // The latest at which any slice has started.
  Turn* holder_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Clock::time_point held_since_ ABSL_GUARDED_BY(mutex_);
};

// One launch's or transfer's place at the device. Used by one thread.
class Scheduler::Turn {
 public:
  explicit Turn(Account& account) : account_(account), scheduler_(account.scheduler_) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { Release(); }

  // Waits until the account is due, then runs a slice on the calling thread. It keeps the device
  // afterwards, so that its next slice competes with those that wait.
  absl::Status RunSlice(Launch& launch, std::vector<FinishedTile>* finished,
                        StillWanted still_wanted);

  // Frees the device. Call it before anything that may wait.
  void Release() { scheduler_.Leave(*this); }

  [[nodiscard]] double waited_seconds() const { return waited_seconds_; }
  // Of its slices, by the device's clock if it has one.
  [[nodiscard]] double busy_seconds() const { return busy_seconds_; }

 private:
  friend class Scheduler;

  Account& account_;
  Scheduler& scheduler_;
  double waited_seconds_ = 0;
  double busy_seconds_ = 0;

  // The scheduler's mutex guards these.
  std::chrono::nanoseconds budget_{};
  bool is_waiting_ = false;
  std::list<Turn*>::iterator position_;
  std::condition_variable granted_;
};

}  // namespace tilepool

#endif  // SERVER_RESOURCES_SCHEDULER_H_
