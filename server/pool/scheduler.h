// Shares one device among teams, by weight.

#ifndef SERVER_POOL_SCHEDULER_H_
#define SERVER_POOL_SCHEDULER_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <vector>

#include "absl/status/status.h"
#include "server/device/device.h"
#include "server/pool/mutex.h"
#include "server/pool/still_wanted.h"

namespace tilepool {

// Thread-safe. Start-time fair queueing: each account has a virtual time, which its slices advance
// by what they took, over its weight. The next slice goes to the waiting account whose time is
// least, and within an account launches take turns.
class Scheduler {
 public:
  using Clock = std::chrono::steady_clock;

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

    // The time spent in its slices, by the device's clock if it has one.
    [[nodiscard]] double busy_seconds() const { return busy_seconds_; }

   private:
    friend class Scheduler;

    Scheduler& scheduler_;
    std::atomic<double> weight_ = 1;
    std::atomic<double> busy_seconds_ = 0;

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
  void Charge(Account& account, double seconds, Clock::time_point now);
  void Leave(Turn& turn);

  void PassOn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::chrono::milliseconds slice_ = kSlice;
  mutable Mutex mutex_;
  std::vector<Account*> accounts_ ABSL_GUARDED_BY(mutex_);
  double time_ ABSL_GUARDED_BY(mutex_) = 0;  // The latest at which any slice has started.
  Turn* holder_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Clock::time_point held_since_ ABSL_GUARDED_BY(mutex_);
};

// One launch's place at the device. Used by one thread.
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

 private:
  friend class Scheduler;

  Account& account_;
  Scheduler& scheduler_;
  double waited_seconds_ = 0;

  // The scheduler's mutex guards these.
  std::chrono::nanoseconds budget_{};
  bool is_waiting_ = false;
  std::list<Turn*>::iterator position_;
  std::condition_variable granted_;
};

}  // namespace tilepool

#endif  // SERVER_POOL_SCHEDULER_H_
