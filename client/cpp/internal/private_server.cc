#include "client/cpp/internal/private_server.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace tilepool::client::internal {
namespace {

constexpr absl::Duration kStartLimit = absl::Seconds(60);
constexpr absl::Duration kStopLimit = absl::Seconds(5);
constexpr absl::Duration kPollInterval = absl::Milliseconds(5);
constexpr size_t kLongestDirectory = 70;  // A socket's whole path must fit 107 bytes.

bool Accepts(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  const bool accepted = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return accepted;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateServer>> PrivateServer::Start() {
  auto server = std::make_unique<PrivateServer>();
  absl::Status status = server->MakeDirectory();
  if (status.ok()) status = server->Spawn();
  if (status.ok()) status = server->WaitUntilListening();
  if (!status.ok()) return status;
  return server;
}

PrivateServer::~PrivateServer() {
  if (lifeline_ >= 0) close(lifeline_);
  const absl::Time deadline = absl::Now() + kStopLimit;
  while (!HasExited()) {
    if (absl::Now() > deadline) kill(process_, SIGKILL);
    absl::SleepFor(kPollInterval);
  }
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

absl::Status PrivateServer::MakeDirectory() {
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error || parent.native().size() > kLongestDirectory) parent = "/tmp";
  std::string name = parent / "tilepool-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make " + name);
  directory_ = name;
  return absl::OkStatus();
}

absl::Status PrivateServer::Spawn() {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  lifeline_ = ends[1];
  // Only a copy under another number is sure to survive the exec.
  const int inherited = std::max(ends[0], STDERR_FILENO) + 1;

  std::string program = "tilepool-server";
  std::string listen = "--listen=" + address();
  const std::array<char*, 3> arguments = {program.data(), listen.data(), nullptr};
  const std::string prefix = "TILEPOOL_INTERNAL_LIFELINE_FD=";
  std::string setting = absl::StrCat(prefix, inherited);
  std::vector<char*> environment = {setting.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, prefix)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  const std::string log = log_path();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], inherited);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);  // Ctrl-C is for the client.
  pid_t process = 0;
  const int error = posix_spawnp(&process, program.c_str(), &actions, &attributes, arguments.data(),
                                 environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  if (error != 0) {
    return absl::UnavailableError(
        "no address was given, TILEPOOL_ADDRESS is not set, and tilepool-server cannot be run from "
        "PATH: " +
        std::generic_category().message(error));
  }
  process_ = process;
  return absl::OkStatus();
}

absl::Status PrivateServer::WaitUntilListening() {
  const absl::Time deadline = absl::Now() + kStartLimit;
  while (!HasExited() && absl::Now() < deadline) {
    if (Accepts(socket_path())) return absl::OkStatus();
    absl::SleepFor(kPollInterval);
  }
  std::ostringstream log;
  log << std::ifstream(log_path()).rdbuf();
  return absl::UnavailableError("tilepool-server did not start. Its log:\n" + log.str());
}

bool PrivateServer::HasExited() {
  if (process_ != 0 && waitpid(process_, nullptr, WNOHANG) != 0) process_ = 0;
  return process_ == 0;
}

}  // namespace tilepool::client::internal
