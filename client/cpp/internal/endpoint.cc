#include "client/cpp/internal/endpoint.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tilepool::client::internal {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return value != nullptr ? value : "";
}

absl::Status ReadPem(const std::string& path, std::string& pem) {
  if (path.empty()) return absl::OkStatus();
  constexpr std::string_view kMark = "-----BEGIN";
  if (absl::StrContains(path, kMark)) {
    return absl::InvalidArgumentError("ca, cert and key are the paths of PEM files");
  }
  const std::ifstream file(path, std::ios::binary);
  if (!file) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read ", path, ": ", std::generic_category().message(errno)));
  }
  pem = (std::ostringstream() << file.rdbuf()).str();
  if (absl::StrContains(pem, kMark)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(path, " is not in PEM form"));
}

}  // namespace

absl::StatusOr<Endpoint> FindEndpoint(std::string_view address, const ConnectOptions& options) {
  if (address.empty()) address = Variable("TILEPOOL_ADDRESS");
  const bool has_files = !options.ca.empty() || !options.cert.empty() || !options.key.empty();
  if (address.empty()) {
    if (!has_files && options.token.value_or("").empty()) return Endpoint();
    return absl::InvalidArgumentError(
        "a token or a certificate needs an address, or TILEPOOL_ADDRESS");
  }
  const bool has_scheme = absl::ConsumePrefix(&address, "tls://");
  Endpoint endpoint{.address = std::string(address),
                    .token = options.token.value_or(std::string(Variable("TILEPOOL_TOKEN")))};
  absl::StripAsciiWhitespace(&endpoint.token);
  if (!std::ranges::all_of(endpoint.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("a token is a string of ASCII characters, with no spaces");
  }
  if (!has_scheme && !has_files) return endpoint;
  if (options.cert.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("cert and key go together");
  }
  Endpoint::Tls& tls = endpoint.tls.emplace();
  absl::Status status = ReadPem(options.ca, tls.ca);
  status.Update(ReadPem(options.cert, tls.cert));
  status.Update(ReadPem(options.key, tls.key));
  if (!status.ok()) return status;
  return endpoint;
}

}  // namespace tilepool::client::internal
