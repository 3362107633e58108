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

std::optional<std::string_view> Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
}

// For an endpoint with no TLS.
absl::Status CheckPlaintext(const Endpoint& endpoint, std::optional<bool> is_allowed) {
  if (endpoint.token.empty() || IsLoopback(endpoint.address)) return absl::OkStatus();
  if (!is_allowed) {
    const std::string word =
        absl::AsciiStrToLower(Variable("TILEPOOL_PLAINTEXT_TOKEN").value_or(""));
    is_allowed = word == "1" || word == "true";
    if (!*is_allowed && !word.empty() && word != "0" && word != "false") {
      return absl::InvalidArgumentError(
          absl::StrCat("TILEPOOL_PLAINTEXT_TOKEN must be 1, true, 0 or false, not ", word));
    }
  }
  if (*is_allowed) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the token would go to ", endpoint.address, " in clear: use tls://", endpoint.address,
      " or, on a network that you trust, plaintext_token or TILEPOOL_PLAINTEXT_TOKEN=1"));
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
  const bool is_given = !address.empty();
  const std::optional<std::string_view> stated = is_given ? address : Variable("TILEPOOL_ADDRESS");
  const bool has_files = !options.ca.empty() || !options.cert.empty() || !options.key.empty();
  if (!stated) {
    if (!has_files && options.token.value_or("").empty()) return Endpoint();
    return absl::InvalidArgumentError(
        "a token or a certificate needs an address, or TILEPOOL_ADDRESS");
  }
  address = absl::StripAsciiWhitespace(*stated);
  const bool has_scheme = absl::ConsumePrefix(&address, "tls://");
  if (address.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(is_given ? "the address" : "TILEPOOL_ADDRESS",
                     " is empty: name a server, or leave it out for a private one"));
  }
  Endpoint endpoint{
      .address = std::string(address),
      .token = options.token.value_or(std::string(Variable("TILEPOOL_TOKEN").value_or("")))};
  absl::StripAsciiWhitespace(&endpoint.token);
  if (!std::ranges::all_of(endpoint.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("a token is a string of ASCII characters, with no spaces");
  }
  if (!has_scheme && !has_files) {
    absl::Status status = CheckPlaintext(endpoint, options.plaintext_token);
    if (!status.ok()) return status;
    return endpoint;
  }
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
