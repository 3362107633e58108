// Keeps a worker running for one GPU: when one ends, it starts the next.

#ifndef SERVER_DEVICE_GPU_KEEPER_H_
#define SERVER_DEVICE_GPU_KEEPER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/device/device.h"
#include "server/device/gpu/worker.h"
#include "server/resources/mutex.h"

namespace tilepool {

// Thread-safe.
class Keeper {
 public:
  // Gives a new worker that has opened the GPU.
  using Opener = std::function<absl::StatusOr<std::shared_ptr<Worker>>()>;

  Keeper(std::string name, std::shared_ptr<Worker> first, Opener open);

  // Waits while the GPU is being restarted, but not for long. UNAVAILABLE if it is down.
  absl::StatusOr<std::shared_ptr<Worker>> Current();

  [[nodiscard]] Device::State state() const;
  [[nodiscard]] int64_t restarts() const { return restarts_; }

 private:
  void Keep(const std::stop_token& stop, std::shared_ptr<Worker> worker);
  // Null if `stop` comes first.
  std::shared_ptr<Worker> Restart(const std::stop_token& stop);

  const std::string name_;
  const Opener open_;
  std::atomic<int64_t> restarts_ = 0;

  mutable Mutex mutex_;
  std::condition_variable tried_;
  std::shared_ptr<Worker> worker_ ABSL_GUARDED_BY(mutex_);  // The latest, which may have ended.
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);            // Of the last attempt to start one.

  std::jthread thread_;  // Last, so that it stops first.
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_KEEPER_H_
