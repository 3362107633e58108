#include "server/pool/scheduler.h"

#include "core/status.h"

namespace tilepool {

absl::Status Scheduler::RunSlice(Launch& launch, std::vector<FinishedTile>* finished,
                                 StillWanted still_wanted) {
  LockTable::Ticket turn(table_, {{.lock = &device_, .exclusive = true}});
  RETURN_IF_ERROR(turn.Wait(still_wanted));
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = launch.RunSlice(kSlice, finished);
  busy_nanoseconds_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  return status;
}

double Scheduler::busy_seconds() const { return static_cast<double>(busy_nanoseconds_) * 1e-9; }

}  // namespace tilepool
