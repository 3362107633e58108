#include "client/cpp/internal/connection.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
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
constexpr absl::Duration kFreeLimit = absl::Seconds(60);  // A destructor may be waiting.
constexpr std::chrono::milliseconds kSweepInterval(50);
constexpr int64_t kMostDroppedBytes = 1 << 20;
constexpr size_t kMostDroppedHandles = 10'000;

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
      sweeper_([this](const std::stop_token& stop) { SweepUntil(stop); }) {}

absl::StatusOr<std::string> Connection::SessionName() {
  const std::scoped_lock lock(session_mutex_);
  if (session_ == nullptr || session_->ended()) {
    auto session = channel_.OpenSession();
    if (!session.ok()) return session.status();
    session_ = *std::move(session);
  }
  return session_->name();
}

void Connection::Drop(std::string handle, int64_t bytes) {
  {
    const std::scoped_lock lock(dropped_mutex_);
    dropped_.push_back(std::move(handle));
    dropped_bytes_ += std::min(bytes, kMostDroppedBytes);
    if (dropped_bytes_ < kMostDroppedBytes && dropped_.size() < kMostDroppedHandles) return;
  }
  Sweep();
}

void Connection::Sweep() {
  const std::scoped_lock sweeping(sweep_mutex_);
  v1::FreeRequest request;
  {
    const std::scoped_lock lock(dropped_mutex_);
    for (std::string& handle : dropped_) request.add_dropped(std::move(handle));
    dropped_.clear();
    dropped_bytes_ = 0;
  }
  if (request.dropped().empty()) return;
  // If the server is out of reach then the session ends, and that frees them.
  if (!absl::IsResourceExhausted(channel_.Free(request, absl::Now() + kFreeLimit))) return;
  const std::scoped_lock lock(dropped_mutex_);
  dropped_.insert(dropped_.end(), request.dropped().begin(), request.dropped().end());
}

void Connection::SweepUntil(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, kSweepInterval, [&] { return stop.stop_requested(); })) {
    Sweep();
  }
}

}  // namespace tilepool::client::internal
