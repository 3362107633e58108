#include "server/rpc/user_filter.h"

#include <unistd.h>

#include <optional>
#include <utility>

#include "server/net/peer_user.h"
#include "spdlog/spdlog.h"

namespace tilepool {

UserFilter::UserFilter(std::unique_ptr<Listener> listener, Inlet own_user, Inlet others)
    : listener_(std::move(listener)),
      own_user_(std::move(own_user)),
      others_(std::move(others)),
      thread_([this](const std::stop_token& stop) { Sort(stop); }) {}

void UserFilter::Sort(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<File> connection = listener_->Accept(stop);
    if (!connection) continue;
    const Inlet& inlet = PeerUserOf(*connection) == geteuid() ? own_user_ : others_;
    if (const absl::Status status = inlet->AcceptConnectedFd(connection->Release()); !status.ok()) {
      spdlog::warn("gRPC did not take a connection: {}", status.message());
    }
  }
}

}  // namespace tilepool
