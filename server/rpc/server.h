// Serves a pool over gRPC, with health and reflection.

#ifndef SERVER_RPC_SERVER_H_
#define SERVER_RPC_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/pool/pool.h"
#include "server/rpc/address.h"

namespace tilepool {

// Destroying it cancels every call, waits for their handlers, and removes its unix socket.
class Server {
 public:
  // Calls past this many at once are refused. Sessions do not count, because they take no thread.
  static constexpr int kMostThreads = 1024;

  // `pool` must outlive the server. Fails if the address is in use.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Pool& pool, Address address);

  virtual ~Server() = default;

  // With the port that was bound.
  [[nodiscard]] virtual const Address& address() const = 0;

  // Reports NOT_SERVING, and fails the work of all calls, under way or to come, with UNAVAILABLE.
  // It may be called once.
  virtual void Fail(std::string reason) = 0;
};

}  // namespace tilepool

#endif  // SERVER_RPC_SERVER_H_
