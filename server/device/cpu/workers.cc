#include "server/device/cpu/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace tilepool {
namespace {

// Long enough to span the end of a slice, or a client's next call. A core that has gone idle can
// take a good part of this to wake, above all in a virtual machine.
constexpr std::chrono::milliseconds kSpinTime(2);

// With no system call. They span the gap between two kernels: about 20 microseconds.
constexpr int kQuickTries = 400;

void Relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// Returns the first value of `variable` that is `wanted`.
template <typename T>
T Await(const std::atomic<T>& variable, auto wanted) {
  const auto sleep_at = std::chrono::steady_clock::now() + kSpinTime;
  for (int tries = 0;; ++tries) {
    const T value = variable.load();
    if (wanted(value)) return value;
    if (tries < kQuickTries) {
      Relax();
      continue;
    }
    if (std::chrono::steady_clock::now() > sleep_at) variable.wait(value);
    std::this_thread::yield();  // Any thread with real work gets the core.
  }
}

}  // namespace

std::vector<int> AllowedCores() {
  std::vector<int> cores;
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
  }
  return cores;
}

Workers::Workers(int count) : cores_(AllowedCores()) {
  if (std::cmp_not_equal(cores_.size(), count)) cores_.clear();
  for (int worker = 1; worker < count; ++worker) {
    helpers_.emplace_back([this, worker] { Serve(worker); });
    if (!cores_.empty()) Pin(worker);
  }
}

Workers::~Workers() {
  stopping_ = true;
  ++job_;
  job_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Workers::Run(int count, absl::FunctionRef<void(int)> work) {
  if (count <= 1) {
    work(0);
    return;
  }
  MakeRoomForCaller();
  work_ = &work;
  count_ = count;
  ++job_;
  job_.notify_all();
  work(0);
  ++job_;
  Await(inside_, [](int inside) { return inside == 0; });
}

void Workers::Serve(int worker) {
  for (uint32_t seen = 0;;) {
    seen = Await(job_, [&](uint32_t job) { return job != seen && job % 2 == 1; });
    if (stopping_) return;
    // Either Run sees this helper inside and waits for it, or the helper sees that the job is over.
    ++inside_;
    if (job_ == seen && worker < count_) (*work_)(worker);
    if (--inside_ == 0) inside_.notify_one();
  }
}

// If this fails, the helper merely runs where Linux puts it.
void Workers::Pin(int worker) {
  cpu_set_t core;
  CPU_ZERO(&core);
  CPU_SET(cores_[worker], &core);
  pthread_setaffinity_np(helpers_[worker - 1].native_handle(), sizeof(core), &core);
}

// The caller may be on any core. If that is a helper's, the helper takes the caller's old one.
void Workers::MakeRoomForCaller() {
  const auto here = std::ranges::find(cores_, sched_getcpu());
  if (here == cores_.end() || here == cores_.begin()) return;
  std::swap(*here, cores_.front());
  Pin(static_cast<int>(here - cores_.begin()));
}

}  // namespace tilepool
