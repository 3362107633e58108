// A tilepool-server that belongs to this process.

#ifndef CLIENT_CPP_INTERNAL_PRIVATE_SERVER_H_
#define CLIENT_CPP_INTERNAL_PRIVATE_SERVER_H_

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tilepool::client::internal {

// Listens on a unix socket that only this user can reach, and ends with this object or process.
class PrivateServer {
 public:
  // Runs the tilepool-server on PATH, and waits until it listens. A failure shows its log.
  static absl::StatusOr<std::unique_ptr<PrivateServer>> Start();

  PrivateServer() = default;
  PrivateServer(const PrivateServer&) = delete;
  PrivateServer& operator=(const PrivateServer&) = delete;
  ~PrivateServer();

  [[nodiscard]] std::string address() const { return "unix:" + socket_path(); }

 private:
  [[nodiscard]] std::string socket_path() const { return directory_ / "socket"; }
  [[nodiscard]] std::string log_path() const { return directory_ / "log"; }

  absl::Status MakeDirectory();
  absl::Status Spawn();
  absl::Status WaitUntilListening();
  bool HasExited();

  std::filesystem::path directory_;
  int lifeline_ = -1;  // The server exits when this closes, which it does however we end.
  pid_t process_ = 0;  // 0 before it starts and once it is reaped.
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_PRIVATE_SERVER_H_
