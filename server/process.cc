#include "server/process.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/log/check.h"

namespace tilepool {
namespace {

sigset_t HandledSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  return signals;
}

}  // namespace

void PrepareProcess() {
  // Every thread inherits the mask, so the signals stay pending until WaitForEvent sees them.
  const sigset_t signals = HandledSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its limit then fails as on a full disk.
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

void ReturnFreedMemory() { malloc_trim(0); }

Event WaitForEvent(std::chrono::milliseconds time, std::optional<int> lifeline) {
  using enum Event::Kind;
  const sigset_t signals = HandledSignals();
  static const int signal_source = signalfd(-1, &signals, SFD_CLOEXEC);
  // A pipe's end is reported without being asked for, and a negative descriptor is skipped.
  std::array<pollfd, 2> sources = {
      {{.fd = signal_source, .events = POLLIN}, {.fd = lifeline.value_or(-1)}}};
  PCHECK(signal_source >= 0);
  if (poll(sources.data(), sources.size(), static_cast<int>(time.count())) <= 0) return {};
  if (sources[0].revents == 0)
    return {.kind = kStop, .reason = "the client that started it has gone"};
  signalfd_siginfo signal{};
  PCHECK(read(signal_source, &signal, sizeof signal) == sizeof signal);
  if (signal.ssi_signo == SIGHUP) return {.kind = kReload};
  return {.kind = signal.ssi_signo == SIGTERM ? kDrain : kStop, .reason = "asked to by a signal"};
}

}  // namespace tilepool
