// Which failed calls are tried again, and when.

#ifndef CLIENT_CPP_INTERNAL_RETRY_H_
#define CLIENT_CPP_INTERNAL_RETRY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

// A call that does no harm twice goes on over a new connection, when the old one breaks under it.
enum class Twice : uint8_t { kMayHarm, kIsHarmless };

// A computation does none if it uses and leaves nothing on the server.
Twice TwiceOf(const v1::Computation& computation);

// Any call goes again after one of these, since the server has done only what it has answered.
enum class Refusal : uint8_t { kNone, kOverload, kDrain };

// The pauses between the attempts at one call.
class Retries {
 public:
  explicit Retries(absl::Time deadline) : deadline_(deadline) {}

  // Returns false, at once, if there is to be no other attempt. `status` is then what to report.
  bool Pause(absl::Status& status, Refusal refusal, Twice twice);

 private:
  const absl::Time deadline_;
  absl::Time first_failure_ = absl::InfiniteFuture();
  int reconnections_ = 0;
  absl::Status outage_;  // The first, which says the most.
  absl::Duration pause_ = absl::Milliseconds(10);
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_RETRY_H_
