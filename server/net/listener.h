// A socket that accepts connections.

#ifndef SERVER_NET_LISTENER_H_
#define SERVER_NET_LISTENER_H_

#include <poll.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/file.h"
#include "server/net/address.h"

namespace tilepool {

// One thread at a time accepts. Destroying it removes its unix socket.
class Listener {
 public:
  // Fails if the address is in use. It replaces a unix socket that no process listens on.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(Address address);
  ~Listener();

  // With the port that was bound.
  [[nodiscard]] const Address& address() const { return address_; }

  // Waits for a connection, for a request to `stop`, or for an event on `others`, whose `revents`
  // it sets. Returns the connection if there is one. That does not block, and delays no write.
  std::optional<File> Accept(const std::stop_token& stop, absl::Span<pollfd> others = {});

 private:
  Listener(Address address, File socket, File stopped)
      : address_(std::move(address)), socket_(std::move(socket)), stopped_(std::move(stopped)) {}

  const Address address_;
  const File socket_;
  const File stopped_;  // An eventfd, which is readable once a stop has been requested.
};

}  // namespace tilepool

#endif  // SERVER_NET_LISTENER_H_
