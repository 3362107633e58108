#include "client/cpp/internal/retry.h"

#include <algorithm>
#include <random>

#include "absl/time/clock.h"

namespace tilepool::client::internal {
namespace {

constexpr absl::Duration kLongestPause = absl::Seconds(1);
constexpr absl::Duration kPatience = absl::Seconds(10);
// A server that drains may keep its clients until it stops.
constexpr absl::Duration kDrainPatience = absl::Seconds(60);
constexpr int kMostReconnections = 3;

}  // namespace

Twice TwiceOf(const v1::Computation& computation) {
  const bool has_resident = std::ranges::any_of(computation.inputs(), [](const v1::Input& input) {
    return input.has_handle() || input.has_promise();
  });
  const bool needs_server = has_resident || computation.keep_all() || !computation.keep().empty() ||
                            !computation.function().empty();
  return needs_server ? Twice::kMayHarm : Twice::kIsHarmless;
}

bool Retries::Pause(absl::Status& status, Refusal refusal, Twice twice) {
  const bool is_outage = absl::IsUnavailable(status);
  if (is_outage) {
    outage_.Update(status);
    status = outage_;
  }
  if (refusal == Refusal::kNone &&
      (!is_outage || twice == Twice::kMayHarm || ++reconnections_ > kMostReconnections)) {
    return false;
  }
  first_failure_ = std::min(first_failure_, absl::Now());
  const absl::Time end =
      std::min(deadline_, first_failure_ + (is_outage ? kDrainPatience : kPatience));
  std::random_device jitter;
  const absl::Duration pause = pause_ * std::uniform_real_distribution(0.5, 1.0)(jitter);
  pause_ = std::min(2 * pause_, kLongestPause);
  if (absl::Now() + (2 * pause) >= end) return false;
  absl::SleepFor(pause);
  return true;
}

}  // namespace tilepool::client::internal
