#include "kernels/jit/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "core/status.h"
#include "kernels/jit/file.h"

namespace tilepool {
namespace {

constexpr int64_t kMostOutputBytes = int64_t{256} << 20;
constexpr size_t kMostDiagnosticBytes = size_t{16} << 10;
constexpr int kCouldNotStart = 127;

// close_range(2) and its flag, which are newer than the oldest system headers that we build with.
constexpr int kCloseRangeCall = 436;
constexpr unsigned kCloseOnExec = 4;

// All that the child needs, made beforehand because it may not allocate.
struct Child {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::vector<int> descriptors;
  int output;
  int diagnostics;
  rlimit memory;
  pid_t parent;
};

// Runs in the parent's memory, so it makes nothing but system calls.
[[noreturn]] void Become(const Child& child) {
  // Its own group, so that killing it also ends whatever it started.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != child.parent) _exit(kCouldNotStart);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_AS, &child.memory);
  dup2(child.output, STDOUT_FILENO);
  dup2(child.diagnostics, STDERR_FILENO);
  if (const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC); nothing >= 0)
    dup2(nothing, STDIN_FILENO);
  syscall(kCloseRangeCall, STDERR_FILENO + 1, ~0U, kCloseOnExec);
  for (const int descriptor : child.descriptors) fcntl(descriptor, F_SETFD, 0);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  execve(child.arguments[0], child.arguments.data(), child.environment.data());
  _exit(kCouldNotStart);
}

absl::StatusOr<pid_t> Start(const Command& command, const File& output, const File& diagnostics) {
  const auto memory = static_cast<rlim_t>(command.memory_limit);
  Child child{.descriptors = command.descriptors,
              .output = output.descriptor(),
              .diagnostics = diagnostics.descriptor(),
              .memory = {.rlim_cur = memory, .rlim_max = memory},
              .parent = getpid()};
  std::vector<std::string> arguments = command.arguments;
  for (std::string& argument : arguments) child.arguments.push_back(argument.data());
  child.arguments.push_back(nullptr);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("LD_LIBRARY_PATH=")) {
      child.environment.push_back(*variable);
    }
  }
  child.environment.push_back(nullptr);

  // fork would copy the page tables of every tensor, and posix_spawn cannot set limits.
  // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
  const pid_t process = vfork();
  if (process == 0) Become(child);
  // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
  if (process < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  // Where vfork is a plain fork, as under TSan, a kill could come before the child has its group.
  setpgid(process, process);
  return process;
}

// Reads `pipe` to its end, keeping the start in `text`. Returns false if time runs out first.
bool Drain(const File& pipe, std::chrono::milliseconds time_limit, std::string& text) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + time_limit;
  std::array<char, 4096> buffer{};
  while (Clock::now() < deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd waiting{.fd = pipe.descriptor(), .events = POLLIN};
    if (poll(&waiting, 1, std::max(0, static_cast<int>(left.count()))) <= 0) continue;
    const ssize_t count = read(pipe.descriptor(), buffer.data(), buffer.size());
    if (count == 0) return true;
    if (count > 0 && text.size() < kMostDiagnosticBytes) text.append(buffer.data(), count);
  }
  return false;
}

std::string DescribeEnd(int status) {
  if (WIFSIGNALED(status)) return absl::StrFormat("was ended by signal %d", WTERMSIG(status));
  if (WEXITSTATUS(status) == kCouldNotStart) return "could not be started";
  return absl::StrFormat("exited with %d", WEXITSTATUS(status));
}

}  // namespace

absl::StatusOr<Printed> RunCommand(const Command& command) {
  ASSIGN_OR_RETURN(const File output, File::InMemory(""));
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  const File diagnostics(ends[0]);
  ASSIGN_OR_RETURN(const pid_t process, Start(command, output, File(ends[1])));

  Printed printed;
  bool in_time = false;
  {
    // Only until waitpid, after which the id may be another process's.
    const auto end = [process] { kill(-process, SIGKILL); };
    const std::stop_callback end_if_stopped(command.stop, end);
    in_time = Drain(diagnostics, command.time_limit, printed.diagnostics);
    if (!in_time) end();
  }
  int status = 0;
  while (waitpid(process, &status, 0) < 0) {
    if (errno != EINTR) return absl::ErrnoToStatus(errno, "cannot wait for a process");
  }
  const std::string& program = command.arguments[0];
  if (status != 0 && command.stop.stop_requested()) {
    return absl::CancelledError(absl::StrFormat("%s was stopped", program));
  }
  if (!in_time) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("%s ran past its limit of %d ms", program, command.time_limit.count()));
  }
  if (status != 0) {
    return absl::InternalError(
        absl::StrFormat("%s %s\n%s", program, DescribeEnd(status), printed.diagnostics));
  }
  ASSIGN_OR_RETURN(printed.output, output.ReadAll(kMostOutputBytes));
  return printed;
}

}  // namespace tilepool
