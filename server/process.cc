#include "server/process.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>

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

struct Fault {
  const int event = eventfd(0, EFD_CLOEXEC);  // Readable once there is a reason.
  std::mutex mutex;
  std::string reason;
};

Fault& TheFault() {
  static auto* const fault = new Fault;
  return *fault;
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

void ReportFault(const std::string& reason) {
  Fault& fault = TheFault();
  const std::scoped_lock lock(fault.mutex);
  if (fault.reason.empty()) fault.reason = reason;
  PCHECK(eventfd_write(fault.event, 1) == 0);
}

Stop WaitForStop(std::optional<int> lifeline) {
  const sigset_t signals = StopSignals();
  Fault& fault = TheFault();
  // A pipe's end is reported without being asked for, and a negative descriptor is skipped.
  std::array<pollfd, 3> sources = {{{.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN},
                                    {.fd = fault.event, .events = POLLIN},
                                    {.fd = lifeline.value_or(-1)}}};
  PCHECK(sources[0].fd >= 0 && sources[1].fd >= 0);
  while (poll(sources.data(), sources.size(), -1) < 0) PCHECK(errno == EINTR);
  close(sources[0].fd);
  if (sources[1].revents != 0) {
    const std::scoped_lock lock(fault.mutex);
    return {.reason = fault.reason, .is_fault = true};
  }
  return {.reason = sources[0].revents != 0 ? "asked to by a signal"
                                            : "the client that started it has gone"};
}

}  // namespace tilepool
