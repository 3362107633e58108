// How a call went, for the log and the metrics.

#ifndef SERVER_TELEMETRY_CALL_RECORD_H_
#define SERVER_TELEMETRY_CALL_RECORD_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace tilepool {

struct CallRecord {
  uint64_t id = 0;
  std::string_view method;
  std::string_view team;  // Empty if the token was refused.
  absl::Status status;
  double seconds = 0;
  std::string_view device;  // Empty unless it ran on one.
  double waited_seconds = 0;
};

}  // namespace tilepool

#endif  // SERVER_TELEMETRY_CALL_RECORD_H_
