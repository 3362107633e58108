#include "server/rpc/submit_handler.h"

#include <chrono>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/status.h"
#include "server/execution/job.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"
#include "server/rpc/promises.h"
#include "server/rpc/results.h"
#include "server/rpc/upload.h"
#include "server/telemetry/error_text.h"

namespace tilepool {
namespace {

// Quick submissions share a response, up to so many.
constexpr int kMostOutcomes = 32;
constexpr int64_t kOutcomeFraming = 16;

class Submissions {
 public:
  Submissions(Call call, Receive<v1::SubmitRequest> receive, Send<v1::SubmitResponse> send,
              absl::FunctionRef<absl::Status()> takes_work)
      : call_(call), receive_(receive), send_(send), takes_work_(takes_work) {}

  absl::Status Run() {
    call_.notes.foresee_downloads(false);
    for (v1::SubmitRequest request; receive_(request);) {
      if (request.has_chunk()) return Invalid("a chunk is for no submission");
      for (v1::Submission& submission : *request.mutable_submissions()) {
        if (submission.chunks() != 0 && &submission != &*request.submissions().rbegin())
          return Invalid("only a message's last submission may have chunks");
        RETURN_IF_ERROR(AnswerUnlessDraining(submission));
      }
      RETURN_IF_ERROR(Flush());
    }
    return call_.still_wanted();
  }

 private:
  // A drain ends the stream, and the client sends what has no outcome to another replica.
  absl::Status AnswerUnlessDraining(v1::Submission& submission) {
    call_.notes.foresee_downloads(true);
    const absl::Cleanup answered = [&] { call_.notes.foresee_downloads(false); };
    absl::Status refusal = takes_work_();
    RETURN_IF_ERROR(refusal.ok() ? Answer(submission) : Flush());
    return refusal;
  }

  // Fails only if the stream does.
  absl::Status Answer(v1::Submission& submission) {
    v1::Outcome outcome;
    for (const std::string& handle : submission.free()) call_.team.tensors().Drop(handle);
    chunks_left_ = submission.chunks();
    if (const absl::Status status = Serve(submission, outcome); !status.ok()) {
      RETURN_IF_ERROR(call_.still_wanted());
      outcome.Clear();
      outcome.set_code(status.raw_code());
      outcome.set_message(FitErrorText(status.message()));
    }
    for (v1::SubmitRequest unused; ReceiveChunk(unused);) {
    }
    promises_.Remember(submission.computation().request_number(), outcome);

    const int64_t bytes = kOutcomeFraming + static_cast<int64_t>(outcome.ByteSizeLong());
    if (unsent_bytes_ + bytes > kMostMessageBytes) RETURN_IF_ERROR(Flush());
    unsent_bytes_ += bytes;
    *unsent_.add_outcomes() = std::move(outcome);
    return unsent_.outcomes_size() == kMostOutcomes ? Flush() : absl::OkStatus();
  }

  absl::Status Serve(v1::Submission& submission, v1::Outcome& outcome) {
    RETURN_IF_ERROR(promises_.Keep(*submission.mutable_computation()));
    const auto start = std::chrono::steady_clock::now();
    const auto in_time = [&] {
      RETURN_IF_ERROR(call_.still_wanted());
      if (!submission.has_timeout_seconds()) return absl::OkStatus();
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      return elapsed.count() < submission.timeout_seconds()
                 ? absl::OkStatus()
                 : absl::DeadlineExceededError("the request's time is up");
    };
    const Call timed{.team = call_.team, .still_wanted = in_time, .notes = call_.notes};
    return MakeHandles(timed, submission.computation(), [&](Call watched, NewHandles& handles) {
      return RunOne(watched, submission.computation(), handles, outcome);
    });
  }

  absl::Status RunOne(Call call, const v1::Computation& message, NewHandles& handles,
                      v1::Outcome& outcome) {
    RETURN_IF_ERROR(call.still_wanted());
    ASSIGN_OR_RETURN(Computation computation, DecodeCall(message, call.team.tensors()));
    ASSIGN_OR_RETURN(Job job, Job::Admit(call.team, std::move(computation), call.still_wanted));
    ASSIGN_OR_RETURN(const int64_t room, RoomForElements(job.results()));
    const int64_t oversized = CountOversized(job.results(), room - kOutcomeFraming);
    call.notes.foresee_downloads(oversized > 0);
    if (!job.is_quick() || chunks_left_ > 0) RETURN_IF_ERROR(Flush());
    RETURN_IF_ERROR(UploadChunks<v1::SubmitRequest>(
        call, message, job, [&](v1::SubmitRequest& request) { return ReceiveChunk(request); }));
    RETURN_IF_ERROR(job.Run(call.still_wanted));
    if (oversized > 0) call.notes.leave_downloads(oversized);
    return EncodeResults(job.results(), room - kOutcomeFraming, handles, *outcome.mutable_results(),
                         call.still_wanted);
  }

  bool ReceiveChunk(v1::SubmitRequest& request) {
    if (chunks_left_ <= 0) return false;
    --chunks_left_;
    return receive_(request);
  }

  absl::Status Flush() {
    if (unsent_.outcomes().empty()) return absl::OkStatus();
    absl::Status status = send_(unsent_);
    unsent_.Clear();
    unsent_bytes_ = 0;
    return status;
  }

  const Call call_;
  const Receive<v1::SubmitRequest> receive_;
  const Send<v1::SubmitResponse> send_;
  const absl::FunctionRef<absl::Status()> takes_work_;
  Promises promises_;
  int64_t chunks_left_ = 0;  // Of the submission under way.
  v1::SubmitResponse unsent_;
  int64_t unsent_bytes_ = 0;
};

}  // namespace

absl::Status HandleSubmit(Call call, Receive<v1::SubmitRequest> receive,
                          Send<v1::SubmitResponse> send,
                          absl::FunctionRef<absl::Status()> takes_work) {
  return Submissions(call, receive, send, takes_work).Run();
}

}  // namespace tilepool
