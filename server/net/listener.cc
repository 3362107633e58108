#include "server/net/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/strings/strip.h"
#include "core/status.h"

namespace tilepool {
namespace {

// With no descriptor or memory to spare, a connection stays queued, and the socket stays readable.
constexpr std::chrono::milliseconds kPauseWhenExhausted(50);

absl::Status LastSocketError() {
  return absl::UnavailableError(errno == EADDRINUSE ? "it is in use"
                                                    : std::generic_category().message(errno));
}

void TurnOn(const File& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.descriptor(), level, option, &on, sizeof on);
}

absl::StatusOr<File> ListenAt(const sockaddr* address, socklen_t size) {
  File listening(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (listening.descriptor() < 0) return LastSocketError();
  // So that a restart need not wait for the last server's connections to time out.
  TurnOn(listening, SOL_SOCKET, SO_REUSEADDR);
  if (bind(listening.descriptor(), address, size) != 0 ||
      listen(listening.descriptor(), SOMAXCONN) != 0) {
    return LastSocketError();
  }
  return listening;
}

absl::StatusOr<File> ListenAtPath(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored) && !IsSocketInUse(path)) {
    unlink(path.c_str());
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return ListenAt(reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

// Sets the address's port to the one that was bound.
absl::StatusOr<File> ListenAtPort(Address& address) {
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) return absl::UnavailableError(gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  ASSIGN_OR_RETURN(File listening, ListenAt(found->ai_addr, found->ai_addrlen));

  sockaddr_in6 bound{};  // An IPv4 address is shorter, and has its port in the same place.
  socklen_t size = sizeof bound;
  if (getsockname(listening.descriptor(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    return LastSocketError();
  }
  address.port = ntohs(bound.sin6_port);
  return listening;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(Address address) {
  File stopped(eventfd(0, EFD_CLOEXEC));
  if (stopped.descriptor() < 0) return absl::ErrnoToStatus(errno, "cannot make an eventfd");
  absl::StatusOr<File> listening =
      address.path.empty() ? ListenAtPort(address) : ListenAtPath(address.path);
  if (!listening.ok()) {
    return absl::UnavailableError(absl::StrFormat("cannot listen on %s: %s", address.ToString(),
                                                  listening.status().message()));
  }
  return std::unique_ptr<Listener>(
      new Listener(std::move(address), *std::move(listening), std::move(stopped)));
}

Listener::~Listener() {
  if (!address_.path.empty()) unlink(address_.path.c_str());
}

std::optional<File> Listener::Accept(const std::stop_token& stop, absl::Span<pollfd> others) {
  const std::stop_callback wake(stop, [this] { eventfd_write(stopped_.descriptor(), 1); });
  std::vector<pollfd> sources(others.begin(), others.end());
  sources.push_back({.fd = stopped_.descriptor(), .events = POLLIN});
  sources.push_back({.fd = socket_.descriptor(), .events = POLLIN});
  if (poll(sources.data(), sources.size(), -1) <= 0) return std::nullopt;
  std::copy_n(sources.begin(), others.size(), others.begin());
  if (sources.back().revents == 0) return std::nullopt;

  File connection(accept4(socket_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (connection.descriptor() < 0) {
    if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(kPauseWhenExhausted);
    return std::nullopt;
  }
  if (address_.path.empty()) TurnOn(connection, IPPROTO_TCP, TCP_NODELAY);
  return connection;
}

}  // namespace tilepool
