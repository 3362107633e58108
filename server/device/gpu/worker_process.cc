#include "server/device/gpu/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr int kExitChecks = 2000;
constexpr std::chrono::milliseconds kExitCheckInterval(1);

// A copy whose number is neither of those that the worker is given.
File MovedAside(const File& file) {
  return File(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, kLifelineDescriptor + 1));
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(const std::string& name,
                                                                    const File& shared_memory) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return absl::ErrnoToStatus(errno, "cannot make a socket for its worker");
  File ours(ends[0]);
  const File theirs = MovedAside(File(ends[1]));
  const File memory = MovedAside(shared_memory);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  posix_spawn_file_actions_adddup2(&actions, memory.descriptor(), kSharedMemoryDescriptor);
  posix_spawn_file_actions_adddup2(&actions, theirs.descriptor(), kLifelineDescriptor);
  std::array<std::string, 3> words = {"tilepool-server", std::string(kWorkerMode), name};
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data()};
  pid_t id = 0;
  // This path leads to the running program even after an upgrade has replaced its file.
  const int error =
      posix_spawn(&id, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start its worker");
  return std::unique_ptr<WorkerProcess>(new WorkerProcess(name, id, std::move(ours)));
}

std::optional<WorkerProcess::Ending> WorkerProcess::Listen(std::chrono::milliseconds time) {
  pollfd source{.fd = lifeline_.descriptor(), .events = POLLIN};
  if (poll(&source, 1, static_cast<int>(time.count())) <= 0) return std::nullopt;
  std::array<char, 4096> packet{};
  if (const ssize_t size = recv(source.fd, packet.data(), packet.size(), 0); size > 0) {
    const std::string_view text(packet.data() + 1, size - 1);
    if (packet[0] == static_cast<char>(Notice::kFault))
      return Ending{.cause = std::string(text), .is_fault = true};
    spdlog::error("{}: {}", name_, text);
    return std::nullopt;
  }
  const int status = End();
  if (!WIFSIGNALED(status))
    return Ending{.cause = absl::StrCat("its worker exited with ", WEXITSTATUS(status))};
  return Ending{.cause = absl::StrCat("its worker was ended by signal ", WTERMSIG(status)),
                .is_fault = WTERMSIG(status) != SIGKILL};
}

void WorkerProcess::HangUp() const { shutdown(lifeline_.descriptor(), SHUT_RDWR); }

int WorkerProcess::End() {
  const pid_t id = std::exchange(id_, 0);
  int status = SIGKILL;
  if (id == 0) return status;
  kill(id, SIGKILL);
  for (int check = 0; check < kExitChecks; ++check) {
    if (waitpid(id, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(kExitCheckInterval);
  }
  std::thread([id] { waitpid(id, nullptr, 0); }).detach();  // It is stuck in the driver.
  return status;
}

}  // namespace tilepool
