// Shares one device among launches.

#ifndef SERVER_POOL_SCHEDULER_H_
#define SERVER_POOL_SCHEDULER_H_

#include <atomic>
#include <chrono>
#include <vector>

#include "absl/status/status.h"
#include "server/device/device.h"
#include "server/pool/lock_table.h"
#include "server/pool/still_wanted.h"

namespace tilepool {

// Thread-safe. Launches take turns, first come first served, and a turn is one slice.
class Scheduler {
 public:
  static constexpr std::chrono::milliseconds kSlice{5};

  // Waits for a turn, then runs a slice on the calling thread.
  absl::Status RunSlice(Launch& launch, std::vector<FinishedTile>* finished,
                        StillWanted still_wanted);

  // The time spent in slices, by the device's clock if it has one.
  [[nodiscard]] double busy_seconds() const { return busy_seconds_; }

 private:
  LockTable table_;
  LockTable::Lock device_;
  std::atomic<double> busy_seconds_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_POOL_SCHEDULER_H_
