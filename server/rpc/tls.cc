#include "server/rpc/tls.h"

#include "core/status.h"
#include "grpc/credentials.h"
#include "grpcpp/security/server_credentials.h"

namespace tilepool {
namespace {

class Credentials final : public grpc::ServerCredentials {
 public:
  explicit Credentials(grpc_server_credentials* core) : ServerCredentials(core) {}
};

}  // namespace

absl::Status Tls::Load() {
  ASSIGN_OR_RETURN(TlsPem pem, ReadTlsFiles(files_));
  const MutexLock lock(mutex_);
  pem_ = std::make_shared<const TlsPem>(std::move(pem));
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> Tls::MakeCredentials() {
  // gRPC calls this as it starts to listen, and before each handshake.
  const auto fetch = [](void* subscriber, grpc_ssl_server_certificate_config** config) {
    auto& [tls, pem] = *static_cast<Subscriber*>(subscriber);
    const MutexLock lock(tls.mutex_);
    if (pem == tls.pem_) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    pem = tls.pem_;
    const grpc_ssl_pem_key_cert_pair pair{.private_key = pem->key.c_str(),
                                          .cert_chain = pem->certificate.c_str()};
    *config = grpc_ssl_server_certificate_config_create(
        pem->client_authority.empty() ? nullptr : pem->client_authority.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  };
  const grpc_ssl_client_certificate_request_type of_clients =
      files_.client_authority.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  const MutexLock lock(mutex_);
  Subscriber& subscriber = subscribers_.emplace_back(*this);
  return std::make_shared<Credentials>(grpc_ssl_server_credentials_create_with_options(
      grpc_ssl_server_credentials_create_options_using_config_fetcher(of_clients, fetch,
                                                                      &subscriber)));
}

}  // namespace tilepool
