// The threads that run cubes.

#ifndef SERVER_DEVICE_CPU_WORKERS_H_
#define SERVER_DEVICE_CPU_WORKERS_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tilepool {

// The caller is one of the workers, so a small job involves no other thread. The others, its
// helpers, stay awake for a moment after a job, since another usually follows, and then sleep.
class Workers {
 public:
  explicit Workers(int count);
  ~Workers();

  // Calls `work(0)` here, and `work(i)` on each other worker i below `count` that gets there before
  // that call ends; then waits for those. So the calls must take their work from a common supply.
  // One job runs at a time: the caller sees to that.
  void Run(int count, absl::FunctionRef<void(int)> work);

 private:
  void Serve(int worker);
  void Pin(int worker);
  void MakeRoomForCaller();

  // Valid while the job is open or a helper is inside it.
  const absl::FunctionRef<void(int)>* work_ = nullptr;
  int count_ = 0;

  std::atomic<uint32_t> job_ = 0;  // Counts up, and is odd while a job is open.
  std::atomic<int> inside_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> helpers_;

  // Left to itself, Linux often wakes a helper on the caller's core while another core idles for
  // milliseconds. So when there is a worker for every core, each has its own, listed here.
  std::vector<int> cores_;
};

// The cores that this process may run on.
std::vector<int> AllowedCores();

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_WORKERS_H_
