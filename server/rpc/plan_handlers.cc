#include "server/rpc/plan_handlers.h"

#include <utility>

#include "core/status.h"
#include "server/execution/compilation.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"
#include "server/rpc/upload.h"
#include "server/tuning/profiler.h"
#include "server/tuning/tuner.h"

namespace tilepool {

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

absl::Status HandleCompile(Call call, Receive<v1::CompileRequest> receive,
                           v1::CompileResponse& response) {
  v1::CompileRequest first;
  if (!receive(first) || !first.has_computation())
    return Invalid("a Compile must begin with a computation");
  const v1::Computation& message = first.computation();
  RETURN_IF_ERROR(call.team.tensors().CheckAdd(message.session()));
  return MakeHandles(call, message, [&](Call watched, NewHandles& handles) -> absl::Status {
    ASSIGN_OR_RETURN(Computation computation, DecodeComputation(message));
    ASSIGN_OR_RETURN(Compilation compilation,
                     Compilation::Admit(call.team, std::move(computation), watched.still_wanted));
    RETURN_IF_ERROR(UploadChunks(watched, message, compilation, receive));
    ASSIGN_OR_RETURN(const auto program, compilation.Run(watched.still_wanted));
    ASSIGN_OR_RETURN(*response.mutable_function(), handles.Add(compilation.function()));
    EncodePlan(program->plan(), compilation.device(), *response.mutable_plan());
    return absl::OkStatus();
  });
}

absl::Status HandleProfile(Call call, Receive<v1::ProfileRequest> receive,
                           v1::ProfileResponse& response) {
  v1::ProfileRequest first;
  if (!receive(first) || !first.has_computation())
    return Invalid("a Profile must begin with a computation");
  ASSIGN_OR_RETURN(Computation computation, DecodeComputation(first.computation()));
  ASSIGN_OR_RETURN(Profiler profiler,
                   Profiler::Admit(call.team, std::move(computation), call.still_wanted));
  RETURN_IF_ERROR(UploadChunks(call, first.computation(), profiler, receive));
  ASSIGN_OR_RETURN(const Profile profile, profiler.Run(call.still_wanted));
  EncodePlan(profile.program->plan(), profiler.device(), *response.mutable_plan(), profile.seconds);
  return absl::OkStatus();
}

}  // namespace tilepool
