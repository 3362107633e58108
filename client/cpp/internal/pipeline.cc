#include "client/cpp/internal/pipeline.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <variant>

#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/computation.h"
#include "client/cpp/internal/results.h"

namespace tilepool::client::internal {
namespace {

constexpr size_t kMostUnfinished = 256;  // The server remembers as many cancellations.
constexpr size_t kMostUnfinishedBytes = size_t{64} << 20;
// After this a stream ends, for it counts among the team's calls.
constexpr std::chrono::milliseconds kIdleTime(100);

}  // namespace

absl::StatusOr<Future> Pipeline::Submit(std::string_view formula, const Inputs& inputs,
                                        const RunOptions& options,
                                        std::shared_ptr<const Compiled> function) {
  absl::StatusOr<Computation> computation =
      ComposeAtOnce(*connection_, formula, inputs, options, kChunkBytes);
  if (!computation.ok()) return computation.status();
  Entry entry{.function = std::move(function), .outcome = std::make_shared<Outcome>(connection_)};
  for (const auto& [name, input] : inputs)
    entry.held.emplace_back(name, std::holds_alternative<Array>(input) ? Input(0.0) : input);
  for (const auto& [name, bytes] : computation->deferred) {
    entry.bytes += bytes.size();
    v1::SubmitRequest request;
    request.mutable_chunk()->set_name(name);
    SendChunks(bytes, [&](const absl::Cord& data) {
      entry.chunks.emplace_back(request).mutable_chunk()->set_data(data);
      return true;
    });
  }
  v1::Computation& message = *entry.submission.mutable_computation() =
      std::move(computation->message);
  message.set_request_number(entry.outcome->number());
  if (entry.function) message.set_function(entry.function->handle);
  entry.submission.set_chunks(std::ssize(entry.chunks));
  if (options.timeout != absl::InfiniteDuration())
    entry.submission.set_timeout_seconds(absl::ToDoubleSeconds(options.timeout));
  entry.bytes += entry.submission.ByteSizeLong();
  Future future = Outcome::FutureOf(entry.outcome);

  std::unique_lock lock(mutex_);
  has_changed_.wait(lock, [&] {
    return entries_.empty() ||
           (entries_.size() < kMostUnfinished && bytes_ + entry.bytes <= kMostUnfinishedBytes);
  });
  bytes_ += entry.bytes;
  entries_.push_back(std::make_shared<const Entry>(std::move(entry)));
  connection_->NoteSubmitted();
  if (!pump_.joinable()) pump_ = std::jthread([this](const std::stop_token& stop) { Pump(stop); });
  has_changed_.notify_all();
  return future;
}

void Pipeline::Pump(const std::stop_token& stop) {
  const auto send = [&](Channel::Write<v1::SubmitRequest> write, const std::stop_token& is_over) {
    WriteEntries(write, is_over, stop);
  };
  const auto receive = [&](v1::SubmitResponse& response) {
    for (v1::Outcome& outcome : *response.mutable_outcomes()) FinishOldest(std::move(outcome));
    return absl::OkStatus();
  };
  const auto of_unanswered = [&] {
    const std::scoped_lock lock(mutex_);
    const bool may_harm = std::any_of(
        entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(sent_), [](const auto& entry) {
          return TwiceOf(entry->submission.computation()) == Twice::kMayHarm;
        });
    return may_harm ? Twice::kMayHarm : Twice::kIsHarmless;
  };
  std::unique_lock lock(mutex_);
  while (has_changed_.wait(lock, stop, [&] { return !entries_.empty(); })) {
    lock.unlock();
    absl::Status status = connection_->channel().Submit(send, receive, of_unanswered);
    lock.lock();
    if (status.ok() && sent_ == 0) continue;
    status.Update(absl::DataLossError("the server ended the stream before it had answered"));
    // What was not sent yet fails too, or it would overtake a request whose fate is unknown.
    const size_t count = sent_ = entries_.size();
    lock.unlock();
    for (size_t i = 0; i < count; ++i) FinishOldest(status);
    lock.lock();
  }
}

void Pipeline::WriteEntries(Channel::Write<v1::SubmitRequest> write, const std::stop_token& is_over,
                            const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  sent_ = 0;  // What an earlier attempt left unanswered goes again.
  const auto has_news = [&] {
    return sent_ < entries_.size() || (entries_.empty() && stop.stop_requested());
  };
  while (!is_over.stop_requested()) {
    has_changed_.wait_for(lock, is_over, kIdleTime, has_news);
    if (entries_.empty()) return;
    v1::SubmitRequest request;
    std::shared_ptr<const Entry> last;
    for (size_t bytes = 0; sent_ < entries_.size(); ++sent_) {
      bytes += entries_[sent_]->bytes;
      if (last && (!last->chunks.empty() || bytes > kChunkBytes)) break;
      last = entries_[sent_];
      *request.add_submissions() = SubmissionOf(*last);
    }
    if (!last) continue;
    lock.unlock();
    bool is_open = write(request);
    for (int64_t i = 0; is_open && i < request.submissions().rbegin()->chunks(); ++i)
      is_open = write(last->chunks[i]);
    last.reset();
    if (!is_open) return;
    lock.lock();
  }
}

v1::Submission Pipeline::SubmissionOf(const Entry& entry) {
  if (entry.outcome->done()) return {};
  v1::Submission submission = entry.submission;
  for (int i = 0; std::cmp_less(i, entry.held.size()); ++i) {
    // One that is not done is on this stream.
    const std::optional<Promise> promise = PromiseIn(entry.held[i].second);
    if (!promise || !promise->future.done()) continue;
    absl::Status status =
        KeepPromise(*promise, *submission.mutable_computation()->mutable_inputs(i));
    if (status.ok()) continue;
    entry.outcome->Set(std::move(status));
    return {};
  }
  return submission;
}

void Pipeline::FinishOldest(const absl::StatusOr<v1::Outcome>& answer) {
  std::unique_lock lock(mutex_);
  if (sent_ == 0) return;  // The server has answered what nobody asked.
  const std::shared_ptr<const Entry> entry = entries_.front();
  lock.unlock();

  absl::Status status = answer.status();
  for (const auto& [name, input] : entry->held) {
    if (const std::optional<Promise> promise = PromiseIn(input))
      status.Update(Outcome::Of(promise->future).Wait().status());
  }
  if (status.ok())
    status = absl::Status(static_cast<absl::StatusCode>(answer->code()), answer->message());
  const Owners owners{.connection = connection_,
                      .inputs = entry->held,
                      .fixed = entry->function ? &entry->function->residents : nullptr};
  if (!entry->outcome->done())
    entry->outcome->Set(status.ok() ? owners.ResultsOf(answer->results(), absl::InfiniteFuture())
                                    : status);
  connection_->NoteFinished();

  lock.lock();
  bytes_ -= entry->bytes;
  entries_.pop_front();
  --sent_;
  has_changed_.notify_all();
  lock.unlock();  // Before the entry's tensors are dropped.
}

}  // namespace tilepool::client::internal
