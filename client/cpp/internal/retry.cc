#include "client/cpp/internal/retry.h"

#include <algorithm>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace tilepool::client::internal {
namespace {

constexpr absl::Duration kLongestPause = absl::Seconds(1);
constexpr absl::Duration kPatience = absl::Seconds(10);

std::string VisibleAscii(std::string_view text) {
  std::string visible;
  std::ranges::copy_if(text, std::back_inserter(visible), absl::ascii_isgraph);
  return visible;
}

}  // namespace

bool Backoff::Pause() {
  deadline_ = std::min(deadline_, absl::Now() + kPatience);
  std::random_device jitter;
  const absl::Duration pause = pause_ * std::uniform_real_distribution(0.5, 1.0)(jitter);
  pause_ = std::min(2 * pause_, kLongestPause);
  if (absl::Now() + (2 * pause) >= deadline_) return false;
  absl::SleepFor(pause);
  return true;
}

bool MayWrite(const v1::Computation& computation) {
  absl::flat_hash_set<std::string> starts;
  for (const std::string_view line :
       absl::StrSplit(computation.formula(), absl::ByAnyChar(";\r\n"))) {
    starts.insert(VisibleAscii(line.substr(0, line.find_first_of("[=:#\\"))));
  }
  return std::ranges::any_of(computation.inputs(), [&](const v1::Input& input) {
    return input.has_handle() && starts.contains(VisibleAscii(input.name()));
  });
}

}  // namespace tilepool::client::internal
