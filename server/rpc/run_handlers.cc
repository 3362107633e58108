#include "server/rpc/run_handlers.h"

#include <string_view>
#include <utility>

#include "core/status.h"
#include "server/execution/job.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"
#include "server/rpc/results.h"
#include "server/rpc/upload.h"
#include "server/tensors/transfer.h"

namespace tilepool {
namespace {

absl::StatusOr<Job> Admit(Call call, const v1::Computation& message) {
  ASSIGN_OR_RETURN(Computation computation, DecodeCall(message, call.team.tensors()));
  return Job::Admit(call.team, std::move(computation), call.still_wanted);
}

absl::Status UploadWhole(Call call, const v1::Computation& computation, const Job& job) {
  for (int position = 0; position < computation.inputs_size(); ++position) {
    const v1::Input& input = computation.inputs(position);
    if (!input.has_array()) continue;
    TensorWriter writer(job.input(position), input.name());
    RETURN_IF_ERROR(writer.Append(input.array().data(), call.still_wanted));
    RETURN_IF_ERROR(writer.Finish());
  }
  return absl::OkStatus();
}

absl::Status RunJob(Call call, Job& job, const Job::Listener* listener = nullptr) {
  absl::Status status = job.Run(call.still_wanted, listener);
  call.notes.device = job.device();
  call.notes.waited_seconds = job.waited_seconds();
  return status;
}

absl::Status RunWhole(Call call, const v1::Computation& computation, NewHandles& handles,
                      v1::RunResponse& response) {
  ASSIGN_OR_RETURN(Job job, Admit(call, computation));
  ASSIGN_OR_RETURN(const int64_t room, RoomForElements(job.results()));
  const int64_t oversized = CountOversized(job.results(), room);
  call.notes.foresee_downloads(oversized > 0);
  RETURN_IF_ERROR(UploadWhole(call, computation, job));
  RETURN_IF_ERROR(RunJob(call, job));
  RETURN_IF_ERROR(
      EncodeResults(job.results(), room, handles, *response.mutable_results(), call.still_wanted));
  for (int i = 0; i < response.results_size(); ++i) {
    if (response.results(i).has_array()) call.notes.unsent.push_back(job.results()[i].tensor);
  }
  if (oversized > 0) call.notes.leave_downloads(oversized);
  return absl::OkStatus();
}

absl::Status RunStreamed(Call call, const v1::RunStreamStart& start, NewHandles& handles,
                         Receive<v1::RunStreamRequest> receive, Send<v1::RunStreamResponse> send) {
  ASSIGN_OR_RETURN(Job job, Admit(call, start.computation()));
  RETURN_IF_ERROR(UploadChunks(call, start.computation(), job, receive));

  ResultStream stream(job.results(), start, send, call.still_wanted);
  const auto hear = [&](absl::Span<const FinishedTile> tiles, double progress) {
    return stream.SendAfterSlice(tiles, progress);
  };
  const Job::Listener listener{
      .wants_tiles = start.blocks(), .wants_progress = start.progress(), .hear = hear};
  RETURN_IF_ERROR(stream.SendBeforeRun());
  RETURN_IF_ERROR(RunJob(call, job, &listener));
  return stream.SendAfterRun(handles);
}

}  // namespace

absl::Status HandleRun(Call call, const v1::RunRequest& request, v1::RunResponse& response) {
  TensorStore& store = call.team.tensors();
  const v1::Computation& computation = request.computation();
  for (const std::string& handle : request.free()) store.Drop(handle);
  for (const uint64_t number : request.abandoned()) store.Abandon(computation.session(), number);
  return MakeHandles(call, computation, [&](Call watched, NewHandles& handles) {
    return RunWhole(watched, computation, handles, response);
  });
}

absl::Status HandleRunStream(Call call, Receive<v1::RunStreamRequest> receive,
                             Send<v1::RunStreamResponse> send) {
  v1::RunStreamRequest first;
  if (!receive(first) || !first.has_start()) return Invalid("a RunStream must begin with a start");
  return MakeHandles(call, first.start().computation(), [&](Call watched, NewHandles& handles) {
    return RunStreamed(watched, first.start(), handles, receive, send);
  });
}

}  // namespace tilepool
