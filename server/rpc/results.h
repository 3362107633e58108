// Returns a job's results, in one message or in a stream of them.

#ifndef SERVER_RPC_RESULTS_H_
#define SERVER_RPC_RESULTS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/device.h"
#include "server/execution/job.h"
#include "server/rpc/call.h"
#include "server/tensors/new_handles.h"
#include "server/tensors/runs.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

// The bytes that one response has left once it describes `results`. Fails if it cannot even do so.
absl::StatusOr<int64_t> RoomForElements(absl::Span<const Job::Result> results);

// How many of `results` EncodeResults will return as oversized.
int64_t CountOversized(absl::Span<const Job::Result> results, int64_t room);

// An array that does not fit what remains of `room` is returned as oversized.
absl::Status EncodeResults(absl::Span<const Job::Result> results, int64_t room, NewHandles& handles,
                           google::protobuf::RepeatedPtrField<v1::Result>& messages,
                           StillWanted still_wanted);

// Sends the messages of a RunStream, in the order that the .proto file promises.
class ResultStream {
 public:
  // The results and the targets of `send` and `still_wanted` must outlive it.
  ResultStream(absl::Span<const Job::Result> results, const v1::RunStreamStart& start,
               Send<v1::RunStreamResponse> send, StillWanted still_wanted)
      : results_(results),
        blocks_(start.blocks()),
        progress_(start.progress()),
        send_(send),
        still_wanted_(still_wanted) {}

  absl::Status SendBeforeRun();
  absl::Status SendAfterSlice(absl::Span<const FinishedTile> tiles, double progress);
  absl::Status SendAfterRun(NewHandles& handles);

 private:
  absl::Status SendArrayHeader(const Job::Result& result);
  absl::Status SendChunks(const Job::Result& result);
  absl::Status SendBlocks(const Job::Result& result, const Box& box);
  absl::Status SendProgress(double progress);

  absl::Span<const Job::Result> results_;
  bool blocks_;
  bool progress_;
  Send<v1::RunStreamResponse> send_;
  StillWanted still_wanted_;
  v1::RunStreamResponse response_;  // Reused, along with the buffer of its data.
};

}  // namespace tilepool

#endif  // SERVER_RPC_RESULTS_H_
