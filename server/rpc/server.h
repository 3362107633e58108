// Serves a pool over gRPC, with health and reflection.

#ifndef SERVER_RPC_SERVER_H_
#define SERVER_RPC_SERVER_H_

#include <chrono>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "server/net/address.h"
#include "server/rpc/tls.h"
#include "server/teams/gate.h"
#include "server/teams/pool.h"
#include "server/telemetry/metrics.h"

namespace tilepool {

// What the pointers lead to must outlive the server.
struct ServerOptions {
  Address address;
  // For probes that cannot use TLS. It has no TilepoolService.
  std::optional<Address> health_address;
  // Refuses the calls of other users, except health's. `address` must then be local.
  bool only_own_user = false;
  Tls* tls = nullptr;
  Metrics* metrics = nullptr;
  // A connection that is silent for this long is closed, which ends its calls. With none, it stays.
  std::optional<std::chrono::milliseconds> longest_silence;
  // How long a session's tensors are kept once its connection is gone. With none, for ever.
  std::optional<std::chrono::duration<double>> lease;
};

// Destroying it ends every call, waits for their handlers, and removes its unix socket.
class Server {
 public:
  // `pool` must outlive the server. Fails if the address is in use.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Pool& pool, ServerOptions options);

  virtual ~Server() = default;

  // Both have the port that was bound.
  [[nodiscard]] virtual const Address& address() const = 0;
  [[nodiscard]] virtual const std::optional<Address>& health_address() const = 0;

  virtual Gate& gate() = 0;
  virtual void SetHealthy(bool is_healthy) = 0;

  // Stops listening, apart from the health address, and tells clients to take their new calls
  // elsewhere (GOAWAY). The calls under way go on. A second call does nothing.
  virtual void SendClientsAway() = 0;
};

}  // namespace tilepool

#endif  // SERVER_RPC_SERVER_H_
