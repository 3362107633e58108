// Who asks for kernels.

#ifndef KERNELS_JIT_REQUESTER_H_
#define KERNELS_JIT_REQUESTER_H_

#include <atomic>
#include <cstdint>

namespace tilepool {

// Each requester has a queue of its own for the compiler, and its own counts of where its kernels
// came from. Thread-safe.
struct Requester {
  std::atomic<int64_t> from_memory = 0;  // With those that were being compiled already.
  std::atomic<int64_t> from_disk = 0;
  std::atomic<int64_t> compilations = 0;
  std::atomic<double> compile_seconds = 0;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_REQUESTER_H_
