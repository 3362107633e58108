// Remembers whose kernels have faulted a GPU, so that one team cannot keep it down.

#ifndef SERVER_DEVICE_GPU_QUARANTINE_H_
#define SERVER_DEVICE_GPU_QUARANTINE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/requester.h"
#include "server/resources/mutex.h"

namespace tilepool {

// For one GPU. Thread-safe. A requester's faults count against that requester alone.
//
// A slice may run many kernels, so a first fault only makes suspects of them all. Suspects then run
// one to a slice, and the one that faults again is refused.
class Quarantine {
 public:
  using Clock = std::chrono::steady_clock;
  using KernelHash = uint64_t;  // Of its source.

  static constexpr std::chrono::minutes kTerm{10};  // For which a fault is remembered.
  static constexpr size_t kMostFaults = 5;  // Then all of a requester's kernels are refused.

  // FAILED_PRECONDITION if one of these is refused. Otherwise, whether one is a suspect.
  absl::StatusOr<bool> Check(const std::shared_ptr<Requester>& requester,
                             absl::Span<const KernelHash> kernels, Clock::time_point now);

  // One of `kernels` has faulted.
  void Blame(const std::shared_ptr<Requester>& requester, std::vector<KernelHash> kernels,
             Clock::time_point now);

 private:
  struct Fault {
    std::shared_ptr<Requester> requester;
    Clock::time_point time;
    std::vector<KernelHash> suspects;  // In order.
    bool is_second;                    // Of its one suspect.
  };

  void Forget(Clock::time_point now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  std::vector<Fault> faults_ ABSL_GUARDED_BY(mutex_);  // The oldest first.
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_QUARANTINE_H_
