#include "server/resources/scheduler.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

using Clock = Scheduler::Clock;

// Sleeps through its slices, and never ends.
class Sleeper final : public Launch {
 public:
  explicit Sleeper(std::function<void(std::chrono::nanoseconds)> slice)
      : slice_(std::move(slice)) {}

  absl::Status RunSlice(std::chrono::nanoseconds budget, std::vector<FinishedTile>*) override {
    slice_(budget);
    return absl::OkStatus();
  }

  [[nodiscard]] size_t position() const override { return 0; }
  [[nodiscard]] bool done() const override { return false; }
  [[nodiscard]] double progress() const override { return 0; }

 private:
  std::function<void(std::chrono::nanoseconds)> slice_;
};

class SchedulerTest : public testing::Test {
 protected:
  // Keeps `account` busy until the thread is stopped, with slices of `length`.
  std::jthread Load(Scheduler::Account& account, std::chrono::microseconds length) {
    return std::jthread([this, &account, length](const std::stop_token& stop) {
      Sleeper launch([&](std::chrono::nanoseconds) { Occupy(length); });
      Scheduler::Turn turn(account);
      const auto wanted = [&] { return stop.stop_requested() ? Unwanted() : Wanted(); };
      while (wanted().ok() && turn.RunSlice(launch, nullptr, wanted).ok()) {
      }
    });
  }

  // The same, with a transfer that never ends.
  std::jthread LoadWithTransfers(Scheduler::Account& account) {
    return std::jthread([this, &account](const std::stop_token& stop) {
      const auto step = [&](int64_t, int64_t) {
        Occupy(std::chrono::microseconds(200));
        return absl::OkStatus();
      };
      const auto wanted = [&] { return stop.stop_requested() ? Unwanted() : Wanted(); };
      EXPECT_EQ(account.TransferInTurns(int64_t{1} << 60, 1, step, wanted), Unwanted());
    });
  }

  void Occupy(std::chrono::microseconds length) {
    ++slices_;
    const Clock::time_point start = Clock::now();
    std::this_thread::sleep_for(length);
    const std::chrono::duration<double> took = Clock::now() - start;
    longest_ = std::max(longest_.load(), took.count());
  }

  static void AwaitBusy(const Scheduler::Account& account, double seconds) {
    while (account.busy_seconds() <= seconds) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Scheduler scheduler_;
  Scheduler::Account first_{scheduler_};
  Scheduler::Account second_{scheduler_};
  int slices_ = 0;  // TSan reports it if two slices ever overlap.
  std::atomic<double> longest_ = 0;
};

TEST_F(SchedulerTest, TimeGoesByWeightAndNotByLaunchesOrSlices) {
  first_.set_weight(3);
  std::list<std::jthread> threads;
  for (int i = 0; i < 4; ++i) threads.push_back(Load(second_, std::chrono::microseconds(2000)));
  AwaitBusy(second_, 0.1);  // Time that it has alone is not held against it.
  threads.push_back(Load(first_, std::chrono::microseconds(300)));
  AwaitBusy(first_, 0);
  const double head_start = second_.busy_seconds();
  AwaitBusy(first_, 0.6);
  const double lag = (first_.busy_seconds() / 3) - (second_.busy_seconds() - head_start);
  EXPECT_NEAR(lag, 0, 0.015 + (3 * longest_));
}

TEST_F(SchedulerTest, AWaiterThatLeavesHoldsNobodyUp) {
  Sleeper launch([&](std::chrono::nanoseconds) { ++slices_; });
  Scheduler::Turn holder(first_);
  ASSERT_OK(holder.RunSlice(launch, nullptr, Wanted));
  EXPECT_GT(scheduler_.slice_age(), Clock::duration::zero());
  Scheduler::Turn waiter(second_);
  EXPECT_EQ(waiter.RunSlice(launch, nullptr, Unwanted), Unwanted());
  holder.Release();
  EXPECT_EQ(scheduler_.slice_age(), Clock::duration::zero());
  EXPECT_OK(Scheduler::Turn(second_).RunSlice(launch, nullptr, Wanted));
  EXPECT_EQ(slices_, 2);
}

TEST_F(SchedulerTest, TransfersAndLaunchesShareTheDeviceByWeight) {
  first_.set_weight(4);
  std::list<std::jthread> threads;
  threads.push_back(Load(first_, std::chrono::microseconds(300)));
  AwaitBusy(first_, 0);
  for (int i = 0; i < 8; ++i) threads.push_back(LoadWithTransfers(second_));
  while (second_.transfer_seconds() == 0) std::this_thread::yield();
  const double head_start = first_.busy_seconds();
  AwaitBusy(first_, head_start + 0.4);
  const double lag = ((first_.busy_seconds() - head_start) / 4) - second_.transfer_seconds();
  EXPECT_NEAR(lag, 0, 0.03 + (3 * longest_));
  EXPECT_EQ(second_.busy_seconds(), 0);
}

TEST_F(SchedulerTest, ATransferRunsBesideASliceUntilItsAccountIsAhead) {
  Sleeper launch([](std::chrono::nanoseconds) {});
  Scheduler::Turn holder(first_);
  ASSERT_OK(holder.RunSlice(launch, nullptr, Wanted));
  second_.set_weight(1e-9);
  const auto transfer = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return absl::OkStatus();
  };
  EXPECT_OK(second_.TransferBeside(transfer, Unwanted));
  EXPECT_EQ(second_.TransferBeside(transfer, Unwanted), Unwanted());
  holder.Release();
  EXPECT_OK(second_.TransferBeside(transfer, Unwanted)) << "an idle device is anyone's";
}

TEST_F(SchedulerTest, ANewcomerGoesBeforeAnotherAccountsQueue) {
  std::list<std::jthread> threads;
  for (int i = 0; i < 32; ++i) threads.push_back(Load(first_, std::chrono::microseconds(1000)));
  AwaitBusy(first_, 0.05);
  int fewest = 1000;
  for (int attempt = 0; attempt < 5; ++attempt) {
    int between = 0;
    Sleeper launch([&](std::chrono::nanoseconds) { between = slices_ - between; });
    ASSERT_OK(Scheduler::Turn(second_).RunSlice(launch, nullptr, Wanted));
    ASSERT_OK(Scheduler::Turn(second_).RunSlice(launch, nullptr, Wanted));
    fewest = std::min(fewest, between);
  }
  EXPECT_LT(fewest, 16);
}

}  // namespace
}  // namespace tilepool
