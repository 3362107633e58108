// The server's certificate, which can be replaced while it serves.

#ifndef SERVER_RPC_TLS_H_
#define SERVER_RPC_TLS_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "server/pool/mutex.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace tilepool {

struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path client_authority;  // Empty unless clients must have certificates.
};

// Thread-safe. It must outlive the server that has its credentials.
class Tls {
 public:
  explicit Tls(TlsFiles files) : files_(std::move(files)) {}

  // Reads and checks the files, for the connections to come. On failure the old ones stay.
  absl::Status Load();

  // Load must have succeeded.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials();

 private:
  struct Pem {
    std::string certificate;
    std::string key;
    std::string client_authority;
  };

  const TlsFiles files_;
  Mutex mutex_;
  std::optional<Pem> unused_ ABSL_GUARDED_BY(mutex_);  // Until gRPC fetches it.
};

}  // namespace tilepool

#endif  // SERVER_RPC_TLS_H_
