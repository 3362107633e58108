// Logs the calls that fail or take long.

#ifndef SERVER_TELEMETRY_CALL_LOG_H_
#define SERVER_TELEMETRY_CALL_LOG_H_

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "server/resources/mutex.h"
#include "server/telemetry/call_record.h"

namespace tilepool {

// Differs from call to call, and says nothing of how many there have been.
uint64_t NewRequestId();

// What the client is told: the cause, and the id that the log has.
std::string ErrorTextOf(const absl::Status& status, uint64_t id);

// Thread-safe. No team can fill the log, or crowd out another's lines.
class CallLog {
 public:
  static constexpr int kMostLinesPerSecond = 100;  // For each team.

  void Add(const CallRecord& record);

 private:
  struct Second {
    std::chrono::steady_clock::time_point end;
    int64_t lines = 0;
  };

  bool HasRoomFor(std::string_view team);

  Mutex mutex_;
  absl::flat_hash_map<std::string, Second> seconds_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilepool

#endif  // SERVER_TELEMETRY_CALL_LOG_H_
