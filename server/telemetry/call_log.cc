#include "server/telemetry/call_log.h"

#include <atomic>
#include <random>

#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "server/telemetry/error_text.h"
#include "spdlog/mdc.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr double kLongSeconds = 1;

std::string Spell(uint64_t id) { return absl::StrFormat("%016x", id); }

}  // namespace

uint64_t NewRequestId() {
  static const std::pair salt(std::random_device{}(), std::random_device{}());
  static std::atomic<uint64_t> count = 0;
  return absl::HashOf(count++, salt);
}

std::string ErrorTextOf(const absl::Status& status, uint64_t id) {
  return FitErrorText(absl::StrFormat("%s (request %s)", status.message(), Spell(id)));
}

void CallLog::Add(const CallRecord& record) {
  const absl::Status& status = record.status;
  if (status.ok() && record.seconds < kLongSeconds) return;
  if (!HasRoomFor(record.team)) return;
  spdlog::mdc::get_context() = {{"request_id", Spell(record.id)},
                                {"team", std::string(record.team)},
                                {"method", std::string(record.method)},
                                {"code", absl::StatusCodeToString(status.code())},
                                {"seconds", absl::StrFormat("%.6f", record.seconds)}};
  spdlog::log(absl::IsInternal(status) ? spdlog::level::err : spdlog::level::info, "{}",
              status.ok() ? "a long call ended" : FitErrorText(status.message()));
  spdlog::mdc::clear();
}

bool CallLog::HasRoomFor(std::string_view team) {
  const auto now = std::chrono::steady_clock::now();
  int64_t lines = 0;
  {
    const MutexLock lock(mutex_);
    Second& second = seconds_[team];
    if (now >= second.end) second = {.end = now + std::chrono::seconds(1)};
    lines = ++second.lines;
  }
  if (lines == kMostLinesPerSecond + 1) {
    spdlog::warn("for the rest of this second, calls of {} are not logged",
                 team.empty() ? "no team" : absl::StrFormat("team %s", team));
  }
  return lines <= kMostLinesPerSecond;
}

}  // namespace tilepool
