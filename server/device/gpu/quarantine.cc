#include "server/device/gpu/quarantine.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"

namespace tilepool {
namespace {

absl::Status Refused(std::string_view what, Quarantine::Clock::duration left) {
  return absl::FailedPreconditionError(
      absl::StrFormat("%s, and is refused there for another %d s. The server's log has the faults",
                      what, std::chrono::ceil<std::chrono::seconds>(left).count()));
}

}  // namespace

absl::StatusOr<bool> Quarantine::Check(const std::shared_ptr<Requester>& requester,
                                       absl::Span<const KernelHash> kernels,
                                       Clock::time_point now) {
  const MutexLock lock(mutex_);
  Forget(now);
  bool has_suspect = false;
  size_t count = 0;
  for (const Fault& fault : std::views::reverse(faults_)) {
    if (fault.requester != requester) continue;
    const Clock::duration left = fault.time + kTerm - now;
    if (++count == kMostFaults)
      return Refused(absl::StrFormat("the team's work has faulted the GPU %d times", count), left);
    const bool is_involved = std::ranges::any_of(kernels, [&](KernelHash kernel) {
      return std::ranges::binary_search(fault.suspects, kernel);
    });
    if (is_involved && fault.is_second)
      return Refused("a kernel of this request has faulted the GPU twice", left);
    has_suspect |= is_involved;
  }
  return has_suspect;
}

void Quarantine::Blame(const std::shared_ptr<Requester>& requester, std::vector<KernelHash> kernels,
                       Clock::time_point now) {
  std::ranges::sort(kernels);
  const MutexLock lock(mutex_);
  Forget(now);
  const bool is_second =
      kernels.size() == 1 && std::ranges::any_of(faults_, [&](const Fault& fault) {
        return fault.requester == requester &&
               std::ranges::binary_search(fault.suspects, kernels[0]);
      });
  faults_.push_back({.requester = requester,
                     .time = now,
                     .suspects = std::move(kernels),
                     .is_second = is_second});
}

void Quarantine::Forget(Clock::time_point now) {
  std::erase_if(faults_, [&](const Fault& fault) { return now - fault.time >= kTerm; });
}

}  // namespace tilepool
