#include "client/cpp/internal/loopback.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tilepool::client::internal {
namespace {

std::string HostOf(std::string_view address) {
  if (absl::ConsumePrefix(&address, "[")) return std::string(address.substr(0, address.find(']')));
  // A bare IPv6 address has several colons, and no port.
  const bool has_port = std::ranges::count(address, ':') == 1;
  return std::string(has_port ? address.substr(0, address.find(':')) : address);
}

// To dial 0.0.0.0 or :: is to dial this machine.
bool IsOwnHost(std::string_view address) {
  const std::string host = HostOf(address);
  in6_addr number{};
  if (inet_pton(AF_INET6, host.c_str(), &number) != 1 &&
      inet_pton(AF_INET6, ("::ffff:" + host).c_str(), &number) != 1) {
    return absl::EqualsIgnoreCase(host, "localhost");
  }
  if (!IN6_IS_ADDR_V4MAPPED(&number)) {
    return IN6_IS_ADDR_LOOPBACK(&number) || IN6_IS_ADDR_UNSPECIFIED(&number);
  }
  const in_addr_t version4 = ntohl(number.s6_addr32[3]);
  return version4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || version4 == INADDR_ANY;
}

}  // namespace

bool IsLoopback(std::string_view address) {
  if (address.starts_with("unix:") || address.starts_with("unix-abstract:")) return true;
  if (absl::ConsumePrefix(&address, "ipv4:") || absl::ConsumePrefix(&address, "ipv6:")) {
    const std::vector<std::string_view> all =
        absl::StrSplit(absl::StripPrefix(address, "///"), ',');
    return std::ranges::all_of(all, IsOwnHost);
  }
  if (absl::ConsumePrefix(&address, "dns:")) absl::ConsumePrefix(&address, "///");
  return IsOwnHost(address);
}

}  // namespace tilepool::client::internal
