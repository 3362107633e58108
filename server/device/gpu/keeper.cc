#include "server/device/gpu/keeper.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/resources/still_wanted.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr std::chrono::seconds kLongestWaitForRestart(15);
constexpr std::chrono::milliseconds kFirstRetry(250);
constexpr std::chrono::milliseconds kSlowestRetry(30'000);

}  // namespace

Keeper::Keeper(std::string name, std::shared_ptr<Worker> first, Opener open)
    : name_(std::move(name)),
      open_(std::move(open)),
      worker_(first),
      thread_([this](const std::stop_token& stop,
                     std::shared_ptr<Worker> worker) { Keep(stop, std::move(worker)); },
              std::move(first)) {}

absl::StatusOr<std::shared_ptr<Worker>> Keeper::Current() {
  MutexLock lock(mutex_);
  if (!worker_->has_ended()) return worker_;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForRestart;
  while (worker_->has_ended() && failure_.ok() && std::chrono::steady_clock::now() < deadline)
    lock.WaitFor(tried_, kCheckInterval);
  if (!worker_->has_ended()) return worker_;
  return absl::UnavailableError(
      absl::StrCat(name_, " is down, and ",
                   failure_.ok() ? "is slow to restart"
                                 : absl::StrCat("cannot be restarted: ", failure_.message())));
}

Device::State Keeper::state() const {
  const MutexLock lock(mutex_);
  if (!worker_->has_ended()) return Device::State::kUp;
  return failure_.ok() ? Device::State::kRestarting : Device::State::kDown;
}

void Keeper::Keep(const std::stop_token& stop, std::shared_ptr<Worker> worker) {
  while (worker && worker->AwaitEnd(stop)) {
    ++restarts_;
    spdlog::error("{}", worker->fate());
    worker = Restart(stop);
  }
}

std::shared_ptr<Worker> Keeper::Restart(const std::stop_token& stop) {
  for (auto pause = kFirstRetry; !stop.stop_requested();
       pause = std::min(2 * pause, kSlowestRetry)) {
    absl::StatusOr<std::shared_ptr<Worker>> worker = open_();
    {
      const MutexLock lock(mutex_);
      failure_ = worker.status();
      if (worker.ok()) worker_ = *worker;
      tried_.notify_all();
    }
    if (worker.ok()) {
      spdlog::info("{} is serving again", name_);
      return *std::move(worker);
    }
    spdlog::error("{} cannot be restarted yet: {}", name_, worker.status().message());
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
  }
  return nullptr;
}

}  // namespace tilepool
