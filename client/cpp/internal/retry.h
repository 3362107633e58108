// Trying again when the server says that a queue is full. Such a call has done nothing.

#ifndef CLIENT_CPP_INTERNAL_RETRY_H_
#define CLIENT_CPP_INTERNAL_RETRY_H_

#include "absl/time/time.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

// The pauses between the attempts at one call.
class Backoff {
 public:
  explicit Backoff(absl::Time deadline) : deadline_(deadline) {}

  // Returns false, at once, if there is no time for another attempt.
  bool Pause();

 private:
  absl::Time deadline_;
  absl::Duration pause_ = absl::Milliseconds(10);
};

// Whether a line of the formula starts with a resident input's name. It errs only towards yes.
bool MayWrite(const v1::Computation& computation);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_RETRY_H_
