// A channel, the session that owns its tensors, and the freeing of those that are dropped.

#ifndef CLIENT_CPP_INTERNAL_CONNECTION_H_
#define CLIENT_CPP_INTERNAL_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/internal/channel.h"
#include "client/cpp/internal/private_server.h"

namespace tilepool::client::internal {

// Thread-safe.
class Connection {
 public:
  // With no address, starts a private server. Fails unless the server answers.
  static absl::StatusOr<std::shared_ptr<Connection>> Open(Endpoint endpoint);

  Connection(const Endpoint& endpoint, std::unique_ptr<PrivateServer> server);

  [[nodiscard]] const Channel& channel() const { return channel_; }

  // The session to name in a request that may make tensors. A session ends with its server, so the
  // first request after a restart opens another.
  absl::StatusOr<std::string> SessionName();

  // Has a tensor freed: now if much memory is waiting, and otherwise soon, along with others.
  void Drop(std::string handle, int64_t bytes);

  // Frees every tensor that was dropped before now.
  void Sweep();

 private:
  void SweepUntil(const std::stop_token& stop);

  // Each member is used by those below it, and so is destroyed after them.
  std::unique_ptr<PrivateServer> server_;
  Channel channel_;

  std::mutex session_mutex_;
  std::unique_ptr<Session> session_;

  std::mutex sweep_mutex_;    // Held while a batch is being freed. Taken before the next.
  std::mutex dropped_mutex_;  // Guards the two below.
  std::vector<std::string> dropped_;
  int64_t dropped_bytes_ = 0;

  std::jthread sweeper_;
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_CONNECTION_H_
