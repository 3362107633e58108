#include "server/net/peer_user.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace tilepool {
namespace {

// One end of a TCP connection, in network byte order.
struct End {
  sa_family_t family;
  std::array<uint32_t, 4> ip{};  // IPv4 has only the first word.
  uint16_t port;

  // As an IPv6 socket has an IPv4 address: ::ffff:127.0.0.1.
  [[nodiscard]] End Mapped() const {
    if (family == AF_INET6) return *this;
    return {.family = AF_INET6, .ip = {0, 0, htonl(0xFFFF), ip[0]}, .port = port};
  }

  [[nodiscard]] std::string InProcfs() const {
    std::string text;
    for (int word = 0; word < (family == AF_INET ? 1 : 4); ++word) {
      absl::StrAppendFormat(&text, "%08X", ip[word]);
    }
    return absl::StrFormat("%s:%04X", text, ntohs(port));
  }
};

// `get_name` is getsockname or getpeername.
std::optional<End> EndOf(const File& connection, int (*get_name)(int, sockaddr*, socklen_t*)) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } name{};
  socklen_t size = sizeof name;
  if (get_name(connection.descriptor(), &name.any, &size) != 0) return std::nullopt;
  if (name.any.sa_family == AF_INET) {
    return End{.family = AF_INET, .ip = {name.v4.sin_addr.s_addr}, .port = name.v4.sin_port};
  }
  End end{.family = AF_INET6, .port = name.v6.sin6_port};
  std::memcpy(end.ip.data(), &name.v6.sin6_addr, sizeof end.ip);
  return end;
}

// A socket that its process has closed lingers with no inode, and is said to be root's. And a
// look-up that finds no connection settles for a socket that listens on the port.
bool IsOpenConnection(int state, uint64_t inode) { return state == TCP_ESTABLISHED && inode != 0; }

std::optional<uid_t> UserInTable(const char* path, const End& own, const End& remote) {
  enum Column : uint8_t { kOwn = 1, kRemote = 2, kState = 3, kUser = 7, kInode = 9 };
  const std::string own_text = own.InProcfs();
  const std::string remote_text = remote.InProcfs();
  std::ifstream table(path);
  for (std::string line; std::getline(table, line);) {
    const std::vector<std::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
    int state = 0;
    uid_t user = 0;
    uint64_t inode = 0;
    if (row.size() > kInode && row[kOwn] == own_text && row[kRemote] == remote_text &&
        absl::SimpleHexAtoi(row[kState], &state) && absl::SimpleAtoi(row[kUser], &user) &&
        absl::SimpleAtoi(row[kInode], &inode) && IsOpenConnection(state, inode)) {
      return user;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<uid_t> PeerUserByNetlink(const File& connection) {
  const std::optional<End> ours = EndOf(connection, getsockname);
  const std::optional<End> theirs = EndOf(connection, getpeername);
  if (!ours || !theirs) return std::nullopt;

  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{.header = {.nlmsg_len = sizeof request,
                       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                       .nlmsg_flags = NLM_F_REQUEST},
            .body = {.sdiag_family = static_cast<uint8_t>(theirs->family),
                     .sdiag_protocol = IPPROTO_TCP,
                     .idiag_states = 1U << TCP_ESTABLISHED,
                     .id = {.idiag_sport = theirs->port,
                            .idiag_dport = ours->port,
                            .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  std::memcpy(request.body.id.idiag_src, theirs->ip.data(), sizeof theirs->ip);
  std::memcpy(request.body.id.idiag_dst, ours->ip.data(), sizeof ours->ip);

  // The kernel has answered by the time that `send` returns. What follows the body is dropped.
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  sockaddr_nl sender{};
  socklen_t sender_size = sizeof sender;
  const File kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (kernel.descriptor() < 0 || send(kernel.descriptor(), &request, sizeof request, 0) < 0 ||
      recvfrom(kernel.descriptor(), &reply, sizeof reply, MSG_DONTWAIT,
               reinterpret_cast<sockaddr*>(&sender), &sender_size) != sizeof reply) {
    return std::nullopt;
  }
  if (sender.nl_pid != 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      !IsOpenConnection(reply.body.idiag_state, reply.body.idiag_inode)) {
    return std::nullopt;
  }
  return reply.body.idiag_uid;
}

std::optional<uid_t> PeerUserByProcfs(const File& connection) {
  const std::optional<End> ours = EndOf(connection, getsockname);
  const std::optional<End> theirs = EndOf(connection, getpeername);
  if (!ours || !theirs) return std::nullopt;
  // gRPC's clients reach an IPv4 address from an IPv6 socket.
  const std::optional<uid_t> user = UserInTable("/proc/net/tcp6", theirs->Mapped(), ours->Mapped());
  return user ? user : UserInTable("/proc/net/tcp", *theirs, *ours);
}

std::optional<uid_t> PeerUserOf(const File& connection) {
  int family = 0;
  socklen_t size = sizeof family;
  if (getsockopt(connection.descriptor(), SOL_SOCKET, SO_DOMAIN, &family, &size) != 0) {
    return std::nullopt;
  }
  if (family != AF_UNIX) {
    const std::optional<uid_t> user = PeerUserByNetlink(connection);
    return user ? user : PeerUserByProcfs(connection);
  }
  ucred peer{};
  size = sizeof peer;
  if (getsockopt(connection.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return std::nullopt;
  }
  return peer.uid;
}

}  // namespace tilepool
