// A call as its handler sees it, without gRPC.

#ifndef SERVER_RPC_CALL_H_
#define SERVER_RPC_CALL_H_

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/status.h"
#include "server/resources/still_wanted.h"
#include "server/teams/team.h"
#include "server/tensors/new_handles.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// What a handler leaves besides its response.
struct CallNotes {
  std::string_view device;    // That its run asked for turns on, if it did,
  double waited_seconds = 0;  // and how long it waited for them.
  // Results whose elements are in the response. They count as the team's memory until it is sent.
  std::vector<Tensor> unsent;
  // Tells a drain whether the request under way may leave results for its client to download, and
  // then how many it has left.
  std::function<void(bool may_leave)> foresee_downloads = [](bool) {};
  std::function<void(int64_t count)> leave_downloads = [](int64_t) {};
};

struct Call {
  Team& team;
  StillWanted still_wanted;
  CallNotes& notes;
};

// Serves a request that may make handles, and whose `message` has its session and number. `serve`
// gets a call that also stops if the client abandons that number. Its handles stay only if it
// succeeds.
absl::Status MakeHandles(Call call, const auto& message,
                         absl::FunctionRef<absl::Status(Call, NewHandles&)> serve) {
  NewHandles handles(call.team.tensors(), message.session(), message.request_number());
  const auto still_wanted = [&] {
    RETURN_IF_ERROR(handles.CheckWanted());
    return call.still_wanted();
  };
  RETURN_IF_ERROR(
      serve({.team = call.team, .still_wanted = still_wanted, .notes = call.notes}, handles));
  return handles.Commit(still_wanted);
}

// Waits for a stream's next message. False at the stream's end, and when the call has failed, which
// `still_wanted` then tells.
template <typename Message>
using Receive = absl::FunctionRef<bool(Message&)>;

// Waits while the client is behind, and fails when it has gone.
template <typename Message>
using Send = absl::FunctionRef<absl::Status(const Message&)>;

}  // namespace tilepool

#endif  // SERVER_RPC_CALL_H_
