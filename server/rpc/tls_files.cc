#include "server/rpc/tls_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "core/status.h"
#include "server/rpc/text_file.h"

namespace tilepool {
namespace {

using Certificates = std::vector<std::shared_ptr<X509>>;

// A certificate that has just been issued may start a little after this machine's present.
constexpr absl::Duration kMostClockSkew = absl::Minutes(1);

// Each side of a handshake needs at most three, even if the server asks for a second hello.
constexpr int kHandshakeRounds = 4;

// With no callback, OpenSSL would ask the terminal for the password of an encrypted key.
int NoPassword(char*, int, int, void*) { return -1; }

std::shared_ptr<BIO> SourceOf(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// The first of the errors that OpenSSL has for this thread.
std::string_view OpenSslReason() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

// OpenSSL takes the stump of a "-----BEGIN" line for a comment.
bool EndsInStump(std::string_view pem) {
  pem = absl::StripTrailingAsciiWhitespace(pem);
  const std::string_view last_line = pem.substr(pem.rfind('\n') + 1);
  return last_line.starts_with('-') && !last_line.starts_with("-----END ");
}

absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(std::string pem, ReadTextFile(path));
  // gRPC would stop reading there.
  if (absl::StrContains(pem, '\0')) {
    return Invalid("%s has a zero byte, so it is damaged, or not in PEM form", path.string());
  }
  return pem;
}

absl::StatusOr<Certificates> ParseCertificates(const std::string& pem, const std::string& name) {
  ERR_clear_error();
  const std::shared_ptr<BIO> source = SourceOf(pem);
  Certificates certificates;
  while (X509* next = PEM_read_bio_X509_AUX(source.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE || EndsInStump(pem)) {
    return Invalid("%s is cut off or damaged, at certificate %d", name, certificates.size() + 1);
  }
  if (certificates.empty()) return Invalid("%s has no certificate in PEM form", name);
  return certificates;
}

absl::Time TimeOf(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return absl::FromTM(parts, absl::UTCTimeZone());
}

// Empty if the certificate is in date.
std::string DateFaultOf(const std::shared_ptr<X509>& certificate) {
  const auto spell = [](absl::Time time) {
    return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", time, absl::UTCTimeZone());
  };
  const absl::Time start = TimeOf(X509_get0_notBefore(certificate.get()));
  const absl::Time end = TimeOf(X509_get0_notAfter(certificate.get()));
  if (end < absl::Now()) return "expired on " + spell(end);
  if (start > absl::Now() + kMostClockSkew) return "is not valid until " + spell(start);
  return "";
}

// Sets up a server as gRPC does, and shakes hands with it in memory.
bool CanShakeHands(const Certificates& chain, EVP_PKEY& key) {
  ERR_clear_error();
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1) return false;
  const std::shared_ptr<SSL> server(SSL_new(context.get()), SSL_free);
  const std::shared_ptr<SSL> client(SSL_new(context.get()), SSL_free);
  if (!server || !client || SSL_use_certificate(server.get(), chain[0].get()) != 1 ||
      SSL_use_PrivateKey(server.get(), &key) != 1) {
    return false;
  }
  for (size_t i = 1; i < chain.size(); ++i) {
    if (SSL_add1_chain_cert(server.get(), chain[i].get()) != 1) return false;
  }

  BIO* server_end = nullptr;
  BIO* client_end = nullptr;
  constexpr size_t kBufferBytes = size_t{1} << 20;  // For any chain that a file can hold.
  if (BIO_new_bio_pair(&server_end, kBufferBytes, &client_end, kBufferBytes) != 1) return false;
  SSL_set_bio(server.get(), server_end, server_end);
  SSL_set_bio(client.get(), client_end, client_end);
  for (int round = 0; round < kHandshakeRounds && ERR_peek_error() == 0; ++round) {
    SSL_connect(client.get());
    if (ERR_peek_error() == 0 && SSL_accept(server.get()) == 1) return true;
  }
  return false;
}

absl::Status CheckIdentity(const TlsFiles& files, const TlsPem& pem) {
  const std::string name = files.certificate;
  ASSIGN_OR_RETURN(const Certificates chain, ParseCertificates(pem.certificate, name));
  for (size_t i = 0; i < chain.size(); ++i) {
    const std::string fault = DateFaultOf(chain[i]);
    if (!fault.empty()) return Invalid("certificate %d of %s %s", i + 1, name, fault);
  }
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(SourceOf(pem.key).get(), nullptr, NoPassword, nullptr),
      EVP_PKEY_free);
  if (!key) return Invalid("%s has no unencrypted private key in PEM form", files.key.string());
  if (X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return Invalid("%s is not the key of %s", files.key.string(), name);
  }
  if ((X509_get_extended_key_usage(chain[0].get()) & XKU_SSL_SERVER) == 0) {
    return Invalid("%s is not for a server: its extended key usage lacks serverAuth", name);
  }
  if (CanShakeHands(chain, *key)) return absl::OkStatus();
  return Invalid("TLS does not work with %s and its key %s (%s, %d bits): %s", name,
                 files.key.string(), EVP_PKEY_get0_type_name(key.get()),
                 EVP_PKEY_get_bits(key.get()), OpenSslReason());
}

// A bundle often has authorities that have expired, which do no harm beside one that has not.
absl::Status CheckAuthorities(const std::string& pem, const std::string& name) {
  ASSIGN_OR_RETURN(const Certificates bundle, ParseCertificates(pem, name));
  if (std::ranges::any_of(bundle, &std::string::empty, DateFaultOf)) return absl::OkStatus();
  return Invalid("%s has no authority that is in date: its first %s", name, DateFaultOf(bundle[0]));
}

}  // namespace

absl::StatusOr<TlsPem> ReadTlsFiles(const TlsFiles& files) {
  TlsPem pem;
  ASSIGN_OR_RETURN(pem.certificate, ReadPem(files.certificate));
  ASSIGN_OR_RETURN(pem.key, ReadPem(files.key));
  RETURN_IF_ERROR(CheckIdentity(files, pem));
  if (files.client_authority.empty()) return pem;
  ASSIGN_OR_RETURN(pem.client_authority, ReadPem(files.client_authority));
  RETURN_IF_ERROR(CheckAuthorities(pem.client_authority, files.client_authority));
  return pem;
}

}  // namespace tilepool
