#include "client/cpp/internal/retry.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/time/clock.h"

namespace tilepool::client::internal {
namespace {

constexpr absl::Duration kLongestPause = absl::Seconds(1);
constexpr absl::Duration kPatience = absl::Seconds(10);

}  // namespace

bool Retries::Pause(const absl::Status& status, bool is_overload) {
  const bool reconnects = absl::IsUnavailable(status) && std::exchange(may_reconnect_, false);
  if (!reconnects && !is_overload) return false;
  deadline_ = std::min(deadline_, absl::Now() + kPatience);
  std::random_device jitter;
  const absl::Duration pause = pause_ * std::uniform_real_distribution(0.5, 1.0)(jitter);
  pause_ = std::min(2 * pause_, kLongestPause);
  if (absl::Now() + (2 * pause) >= deadline_) return false;
  absl::SleepFor(pause);
  return true;
}

}  // namespace tilepool::client::internal
