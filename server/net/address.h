// Where a server listens.

#ifndef SERVER_NET_ADDRESS_H_
#define SERVER_NET_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tilepool {

// A unix socket if it has a path, and otherwise a TCP port.
struct Address {
  std::string path;
  std::string host;  // An IPv6 address keeps its brackets.
  int port = 0;      // 0 lets the system choose.

  // Reads "HOST:PORT", "[IPV6]:PORT" or "unix:PATH".
  static absl::StatusOr<Address> Parse(std::string_view text);

  // Whether only this machine can connect. No name is looked up, so only "localhost" is trusted.
  [[nodiscard]] bool IsLocal() const;

  [[nodiscard]] std::string ToString() const;
};

// Whether a process accepts connections on the unix socket at `path`.
bool IsSocketInUse(const std::string& path);

}  // namespace tilepool

#endif  // SERVER_NET_ADDRESS_H_
