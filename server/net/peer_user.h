// Which user of this machine is at the other end of a connection.

#ifndef SERVER_NET_PEER_USER_H_
#define SERVER_NET_PEER_USER_H_

#include <sys/types.h>

#include <optional>

#include "kernels/jit/file.h"

namespace tilepool {

// For a unix socket, or TCP on loopback. With TCP there is none once the peer has closed its end,
// or if that end is on another machine or in another network namespace.
std::optional<uid_t> PeerUserOf(const File& connection);

// PeerUserOf's two sources for TCP. The first is a direct look-up, by sock_diag(7). The second
// reads the table of all sockets, which also sandboxes such as gVisor have.
std::optional<uid_t> PeerUserByNetlink(const File& connection);
std::optional<uid_t> PeerUserByProcfs(const File& connection);

}  // namespace tilepool

#endif  // SERVER_NET_PEER_USER_H_
