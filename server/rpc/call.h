// A call as its handler sees it, without gRPC.

#ifndef SERVER_RPC_CALL_H_
#define SERVER_RPC_CALL_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/pool/pool.h"
#include "server/pool/still_wanted.h"

namespace tilepool {

struct Call {
  Pool& pool;
  StillWanted still_wanted;
};

// Waits for a stream's next message. False at the stream's end, and when the call was cancelled.
template <typename Message>
using Receive = absl::FunctionRef<bool(Message&)>;

// Waits while the client is behind, and fails when it has gone.
template <typename Message>
using Send = absl::FunctionRef<absl::Status(const Message&)>;

}  // namespace tilepool

#endif  // SERVER_RPC_CALL_H_
