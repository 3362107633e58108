#include "server/process.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/log/check.h"

namespace tilepool {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

void PrepareProcess() {
  // Every thread inherits the mask, so the signals stay pending until WaitForStop sees them.
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  // If the parent ignored it, the compiler's exit status would be lost.
  std::signal(SIGCHLD, SIG_DFL);

  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  // By default each chunk of a transfer would get fresh pages, and fault on all of them. Each arena
  // keeps some freed memory, so there are few.
  // NOLINTBEGIN(concurrency-mt-unsafe): there is only one thread yet.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_ARENA_MAX, 4);
  // NOLINTEND(concurrency-mt-unsafe)
}

std::string_view WaitForStop(std::optional<int> lifeline) {
  const sigset_t signals = StopSignals();
  // A pipe's end is reported without being asked for, and a negative descriptor is skipped.
  std::array<pollfd, 2> sources = {{{.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN},
                                    {.fd = lifeline.value_or(-1)}}};
  PCHECK(sources[0].fd >= 0);
  while (poll(sources.data(), sources.size(), -1) < 0) PCHECK(errno == EINTR);
  close(sources[0].fd);
  return sources[0].revents != 0 ? "asked to by a signal" : "the client that started it has gone";
}

}  // namespace tilepool
