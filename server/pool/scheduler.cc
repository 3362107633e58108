#include "server/pool/scheduler.h"

#include "core/status.h"

namespace tilepool {

absl::Status Scheduler::RunSlice(Launch& launch, std::vector<FinishedTile>* finished,
                                 StillWanted still_wanted) {
  LockTable::Ticket turn(table_, {{.lock = &device_, .exclusive = true}});
  RETURN_IF_ERROR(turn.Wait(still_wanted));
  const auto start = std::chrono::steady_clock::now();
  const double before = launch.device_seconds().value_or(0);
  absl::Status status = launch.RunSlice(kSlice, finished);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const std::optional<double> after = launch.device_seconds();
  busy_seconds_ += after ? *after - before : elapsed.count();
  return status;
}

}  // namespace tilepool
