#include "server/rpc/run_handlers.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/status.h"
#include "server/execution/job.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"
#include "server/rpc/results.h"
#include "server/tensors/transfer.h"
#include "server/tuning/tuner.h"

namespace tilepool {
namespace {

absl::StatusOr<Job> Admit(Call call, const v1::Computation& message) {
  ASSIGN_OR_RETURN(Computation computation, DecodeComputation(message));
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

// For a Job or a Tuner.
template <typename Request>
absl::Status UploadChunks(Call call, const v1::Computation& computation, const auto& job,
                          Receive<Request> receive) {
  absl::flat_hash_map<std::string_view, TensorWriter> writers;
  for (int position = 0; position < computation.inputs_size(); ++position) {
    const v1::Input& input = computation.inputs(position);
    if (!input.has_array()) continue;
    const auto writer = writers.try_emplace(input.name(), job.input(position), input.name()).first;
    RETURN_IF_ERROR(writer->second.Append(input.array().data(), call.still_wanted));
  }
  for (Request request; receive(request);) {
    if (!request.has_chunk()) return Invalid("after its start, a stream may have only chunks");
    const auto writer = writers.find(request.chunk().name());
    if (writer == writers.end()) {
      return Invalid("a chunk is for \"%s\", which is no array among the inputs",
                     request.chunk().name());
    }
    RETURN_IF_ERROR(writer->second.Append(request.chunk().data(), call.still_wanted));
  }
  RETURN_IF_ERROR(call.still_wanted());
  for (const v1::Input& input : computation.inputs()) {
    if (!input.has_array()) continue;
    RETURN_IF_ERROR(writers.at(input.name()).Finish());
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
  RETURN_IF_ERROR(UploadWhole(call, computation, job));
  RETURN_IF_ERROR(RunJob(call, job));
  RETURN_IF_ERROR(EncodeResults(job.results(), room, handles, response, call.still_wanted));
  for (int i = 0; i < response.results_size(); ++i) {
    if (response.results(i).has_array()) call.notes.unsent.push_back(job.results()[i].tensor);
    call.notes.expects_download |= response.results(i).has_oversized();
  }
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

absl::Status HandleExplain(Call call, const v1::ExplainRequest& request,
                           v1::ExplainResponse& response) {
  ASSIGN_OR_RETURN(Computation computation, DecodeComputation(request.computation()));
  ASSIGN_OR_RETURN(
      const Resolution resolution,
      Resolve(call.team, computation, ProgramCache::Purpose::kExplain, call.still_wanted));
  EncodePlan(resolution.planned.plan(), resolution.allotment->device(), *response.mutable_plan());
  return absl::OkStatus();
}

absl::Status HandleTune(Call call, Receive<v1::TuneRequest> receive, Send<v1::TuneResponse> send) {
  v1::TuneRequest first;
  if (!receive(first) || !first.has_start()) return Invalid("a Tune must begin with a start");
  const v1::TuneStart& start = first.start();
  ASSIGN_OR_RETURN(Computation computation, DecodeComputation(start.computation()));
  ASSIGN_OR_RETURN(Tuner tuner, Tuner::Admit(call.team, std::move(computation), start.seconds(),
                                             call.still_wanted));
  RETURN_IF_ERROR(UploadChunks(call, start.computation(), tuner, receive));

  v1::TuneResponse response;
  const auto report = [&](double progress) {
    response.set_progress(progress);
    return start.progress() ? send(response) : absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Planned planned, tuner.Run(call.still_wanted, report));
  RETURN_IF_ERROR(report(1));
  EncodePlan(planned.plan(), tuner.device(), *response.mutable_plan());
  return send(response);
}

}  // namespace tilepool
