#include "client/cpp/internal/connection.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {
namespace {

constexpr absl::Duration kConnectLimit = absl::Seconds(5);
constexpr std::chrono::milliseconds kSweepInterval(50);
constexpr int64_t kMostDroppedBytes = 1 << 20;
constexpr size_t kMostInMessage = 10'000;

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(Endpoint endpoint) {
  std::string& address = endpoint.address;
  std::unique_ptr<PrivateServer> server;
  if (address.empty()) {
    auto started = PrivateServer::Start();
    if (!started.ok()) return started.status();
    server = *std::move(started);
    address = server->address();
  }
  auto connection = std::make_shared<Connection>(endpoint, std::move(server));
  absl::Status status = connection->channel_.GetStatus(absl::Now() + kConnectLimit).status();
  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
    return absl::UnavailableError(
        absl::StrCat("the server at ", address, " is unavailable: ", status.message()));
  }
  if (!status.ok()) return status;
  return connection;
}

Connection::Connection(const Endpoint& endpoint, std::unique_ptr<PrivateServer> server)
    : server_(std::move(server)),
      channel_(endpoint),
      session_(channel_),
      tender_([this](const std::stop_token& stop) { TendUntil(stop); }) {}

absl::StatusOr<std::string> Connection::Prepare(absl::Duration timeout) {
  if (absl::Status status = AwaitSubmitted(timeout); !status.ok()) return status;
  return PrepareAtOnce(timeout);
}

absl::StatusOr<std::string> Connection::PrepareAtOnce(absl::Duration timeout) {
  absl::StatusOr<std::string> session = session_.Held();
  {
    const std::scoped_lock lock(debts_mutex_);
    if (!session.ok() || abandoned_.empty()) return session;
  }
  // The request may need the memory of those that were abandoned.
  Sweep(std::min(timeout, kErrandLimit));
  return session;
}

void Connection::NoteSubmitted() {
  const std::scoped_lock lock(submitted_mutex_);
  ++submitted_;
}

void Connection::NoteFinished() {
  const std::scoped_lock lock(submitted_mutex_);
  ++finished_;
  has_finished_.notify_all();
}

absl::Status Connection::AwaitSubmitted(absl::Duration timeout) {
  constexpr absl::Duration kLongestWait =
      absl::Hours(24 * 365);  // A clock's ticks must not overflow.
  std::unique_lock lock(submitted_mutex_);
  const auto are_done = [this, count = submitted_] { return finished_ >= count; };
  if (has_finished_.wait_for(lock, absl::ToChronoNanoseconds(std::min(timeout, kLongestWait)),
                             are_done))
    return absl::OkStatus();
  return absl::DeadlineExceededError("submitted requests are still under way");
}

void Connection::Abandon(uint64_t number) {
  const std::scoped_lock lock(debts_mutex_);
  abandoned_.push_back(number);
}

void Connection::Drop(std::string handle, int64_t bytes) {
  {
    const std::scoped_lock lock(debts_mutex_);
    dropped_.push_back(std::move(handle));
    dropped_bytes_ += std::min(bytes, kMostDroppedBytes);
    if (dropped_bytes_ < kMostDroppedBytes && dropped_.size() < kMostInMessage) return;
  }
  if (session_.is_held()) Sweep(kErrandLimit);
}

void Connection::Sweep(absl::Duration limit) {
  const absl::Time deadline = absl::Now() + limit;
  const std::unique_lock sweeping(sweep_mutex_, absl::ToChronoTime(deadline));
  for (bool has_more = sweeping.owns_lock(); has_more;) {
    v1::FreeRequest request;
    {
      const std::scoped_lock lock(debts_mutex_);
      const auto handles = std::span(dropped_).first(std::min(dropped_.size(), kMostInMessage));
      const auto numbers = std::span(abandoned_).first(std::min(abandoned_.size(), kMostInMessage));
      if (handles.empty() && numbers.empty()) return;
      request.mutable_dropped()->Assign(handles.begin(), handles.end());
      request.mutable_abandoned()->Assign(numbers.begin(), numbers.end());
      has_more = handles.size() < dropped_.size() || numbers.size() < abandoned_.size();
      dropped_bytes_ = 0;
    }
    request.set_session(session_.name());
    if (!channel_.Free(request, deadline).ok()) return;
    const std::scoped_lock lock(debts_mutex_);
    dropped_.erase(dropped_.begin(), dropped_.begin() + request.dropped_size());
    abandoned_.erase(abandoned_.begin(), abandoned_.begin() + request.abandoned_size());
  }
}

void Connection::TendUntil(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, kSweepInterval, [&] { return stop.stop_requested(); })) {
    session_.Tend(stop, [&] { Sweep(kErrandLimit); });
  }
}

RequestNumber::~RequestNumber() {
  if (!is_owned_) connection_.Abandon(value_);
}

}  // namespace tilepool::client::internal
