#include "server/net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;

bool IsBracketed(std::string_view host) { return host.starts_with('[') && host.ends_with(']'); }

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  if (absl::ConsumePrefix(&text, "unix:")) {
    if (text.starts_with("///")) text.remove_prefix(2);  // gRPC's other spelling of a full path.
    if (text.empty() || text.size() > kLongestPath) {
      return Invalid("a socket's path must have 1 to %d bytes, not %d", kLongestPath, text.size());
    }
    return Address{.path = std::string(text)};
  }
  const size_t colon = text.rfind(':');
  Address address{.host = std::string(text.substr(0, colon))};
  if (colon == std::string_view::npos || address.host.empty() ||
      (address.host.find(':') != std::string::npos && !IsBracketed(address.host)) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return Invalid("expected HOST:PORT or unix:PATH, not \"%s\"", text);
  }
  // Given two addresses, gRPC would settle for one, and so miss that the port is in use.
  if (address.host == "localhost") address.host = "127.0.0.1";
  return address;
}

bool Address::IsLocal() const {
  if (!path.empty()) return true;
  if (IsBracketed(host)) {
    in6_addr ip{};
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &ip) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&ip);
  }
  in_addr ip{};
  return inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
}

std::string Address::ToString() const {
  return path.empty() ? absl::StrCat(host, ":", port) : absl::StrCat("unix:", path);
}

bool IsSocketInUse(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kLongestPath);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  const bool in_use =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EAGAIN;
  close(probe);
  return in_use;
}

}  // namespace tilepool
