#include "server/device/cpu/workers.h"

#include <chrono>

namespace tilepool {
namespace {

// Waking a thread takes about as long as this.
constexpr std::chrono::microseconds kSpinTime(50);

// Returns the first value of `variable` that is `wanted`.
template <typename T>
T Await(const std::atomic<T>& variable, auto wanted) {
  const auto sleep_at = std::chrono::steady_clock::now() + kSpinTime;
  while (true) {
    const T value = variable.load();
    if (wanted(value)) return value;
    if (std::chrono::steady_clock::now() > sleep_at) variable.wait(value);
  }
}

}  // namespace

Workers::Workers(int count) {
  for (int worker = 1; worker < count; ++worker)
    helpers_.emplace_back([this, worker] { Serve(worker); });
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

}  // namespace tilepool
