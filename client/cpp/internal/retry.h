// Which failed calls are tried again, and when.

#ifndef CLIENT_CPP_INTERNAL_RETRY_H_
#define CLIENT_CPP_INTERNAL_RETRY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tilepool::client::internal {

// Any call goes again after an overload, since it has then changed no tensor. One that does no harm
// twice also goes on over a new connection, when the old one breaks under it.
enum class Twice : uint8_t { kMayHarm, kIsHarmless };

// The pauses between the attempts at one call.
class Retries {
 public:
  Retries(absl::Time deadline, Twice twice)
      : deadline_(deadline), may_reconnect_(twice == Twice::kIsHarmless) {}

  // Returns false, at once, if there is to be no other attempt.
  bool Pause(const absl::Status& status, bool is_overload);

 private:
  absl::Time deadline_;
  bool may_reconnect_;
  absl::Duration pause_ = absl::Milliseconds(10);
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_RETRY_H_
