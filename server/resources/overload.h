// The errors for calls that were turned away, and may be tried again.

#ifndef SERVER_RESOURCES_OVERLOAD_H_
#define SERVER_RESOURCES_OVERLOAD_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace tilepool {

inline constexpr std::string_view kOverloadMark = "tilepool/overload";

// RESOURCE_EXHAUSTED, marked to say that the request has done nothing and may succeed later.
inline absl::Status Overloaded(std::string_view message) {
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kOverloadMark, absl::Cord());
  return status;
}

inline bool IsOverloaded(const absl::Status& status) {
  return status.GetPayload(kOverloadMark).has_value();
}

inline constexpr std::string_view kDrainMark = "tilepool/drain";

// UNAVAILABLE, marked to say that the request has done nothing and may succeed on another replica.
inline absl::Status Draining() {
  absl::Status status = absl::UnavailableError("the server is stopping, and takes no new work");
  status.SetPayload(kDrainMark, absl::Cord());
  return status;
}

inline bool IsDraining(const absl::Status& status) {
  return status.GetPayload(kDrainMark).has_value();
}

}  // namespace tilepool

#endif  // SERVER_RESOURCES_OVERLOAD_H_
