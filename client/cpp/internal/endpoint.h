// Where a server is, who the client is, and whom it trusts.

#ifndef CLIENT_CPP_INTERNAL_ENDPOINT_H_
#define CLIENT_CPP_INTERNAL_ENDPOINT_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cpp/internal/loopback.h"
#include "client/cpp/request.h"

namespace tilepool::client::internal {

struct Endpoint {
  // The contents of PEM files.
  struct Tls {
    std::string ca;  // When empty, the public authorities.
    std::string cert;
    std::string key;
  };

  std::string address;  // Empty for a private server.
  std::string token;
  std::optional<Tls> tls;

  // A proxy could read a plaintext connection, and its loopback is not ours.
  [[nodiscard]] bool MayUseProxy() const { return tls && !IsLoopback(address); }
};

// Completes Connect's arguments from the environment, and reads their files.
absl::StatusOr<Endpoint> FindEndpoint(std::string_view address, const ConnectOptions& options);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_ENDPOINT_H_
