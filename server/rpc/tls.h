// The server's certificate, which can be replaced while it serves.

#ifndef SERVER_RPC_TLS_H_
#define SERVER_RPC_TLS_H_

#include <list>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "server/resources/mutex.h"
#include "server/rpc/tls_files.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace tilepool {

// Thread-safe. It must outlive the server that has its credentials.
class Tls {
 public:
  explicit Tls(TlsFiles files) : files_(std::move(files)) {}

  // Reads and checks the files, for the connections to come. On failure the old ones stay.
  absl::Status Load();

  // For one port. Load must have succeeded.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials();

 private:
  // What the credentials of one port have fetched.
  struct Subscriber {
    Tls& tls;
    std::shared_ptr<const TlsPem> pem;
  };

  const TlsFiles files_;
  Mutex mutex_;
  std::shared_ptr<const TlsPem> pem_ ABSL_GUARDED_BY(mutex_);
  std::list<Subscriber> subscribers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilepool

#endif  // SERVER_RPC_TLS_H_
