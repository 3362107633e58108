#include "server/rpc/tls.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#include <utility>

#include "core/status.h"
#include "grpc/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "server/rpc/text_file.h"

namespace tilepool {
namespace {

// With no callback, OpenSSL would ask the terminal for the password of an encrypted key.
int NoPassword(char*, int, int, void*) { return -1; }

template <typename Object, auto kRead, auto kFree>
auto ReadFirst(const std::string& pem) {
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                    BIO_free);
  return std::shared_ptr<Object>(kRead(source.get(), nullptr, NoPassword, nullptr), kFree);
}

constexpr auto kReadCertificate = ReadFirst<X509, PEM_read_bio_X509, X509_free>;
constexpr auto kReadKey = ReadFirst<EVP_PKEY, PEM_read_bio_PrivateKey, EVP_PKEY_free>;

class Credentials final : public grpc::ServerCredentials {
 public:
  explicit Credentials(grpc_server_credentials* core) : ServerCredentials(core) {}
};

}  // namespace

absl::Status Tls::Load() {
  Pem pem;
  ASSIGN_OR_RETURN(pem.certificate, ReadTextFile(files_.certificate));
  ASSIGN_OR_RETURN(pem.key, ReadTextFile(files_.key));
  const auto certificate = kReadCertificate(pem.certificate);
  const auto key = kReadKey(pem.key);
  if (!certificate)
    return Invalid("%s has no certificate in PEM form", files_.certificate.string());
  if (!key) return Invalid("%s has no unencrypted private key in PEM form", files_.key.string());
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return Invalid("%s is not the key of %s", files_.key.string(), files_.certificate.string());
  }
  if (!files_.client_authority.empty()) {
    ASSIGN_OR_RETURN(pem.client_authority, ReadTextFile(files_.client_authority));
    if (!kReadCertificate(pem.client_authority)) {
      return Invalid("%s has no certificate in PEM form", files_.client_authority.string());
    }
  }
  const MutexLock lock(mutex_);
  unused_ = std::move(pem);
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> Tls::MakeCredentials() {
  // gRPC calls this as it starts to listen, and before each handshake.
  const auto fetch = [](void* self, grpc_ssl_server_certificate_config** config) {
    Tls& tls = *static_cast<Tls*>(self);
    const MutexLock lock(tls.mutex_);
    const std::optional<Pem> pem = std::exchange(tls.unused_, std::nullopt);
    if (!pem) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair{.private_key = pem->key.c_str(),
                                          .cert_chain = pem->certificate.c_str()};
    *config = grpc_ssl_server_certificate_config_create(
        pem->client_authority.empty() ? nullptr : pem->client_authority.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  };
  const grpc_ssl_client_certificate_request_type of_clients =
      files_.client_authority.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  return std::make_shared<Credentials>(grpc_ssl_server_credentials_create_with_options(
      grpc_ssl_server_credentials_create_options_using_config_fetcher(of_clients, fetch, this)));
}

}  // namespace tilepool
