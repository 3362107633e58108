// From sources to loaded kernels: out of memory, else off the disk, else through the compiler.

#ifndef KERNELS_JIT_KERNEL_CACHE_H_
#define KERNELS_JIT_KERNEL_CACHE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/compiler.h"
#include "kernels/jit/disk_cache.h"
#include "kernels/jit/lru_map.h"
#include "kernels/jit/module.h"

namespace tilepool {

// Thread-safe. Callers that want the same source share one compilation, and a source that is
// cached waits for none.
class KernelCache {
 public:
  static constexpr int64_t kMostModules = 2048;
  static constexpr int64_t kMostDiskBytes = int64_t{1} << 30;

  // With an empty `directory`, kernels are kept in memory only.
  KernelCache(std::unique_ptr<Compiler> compiler, std::filesystem::path directory);

  // Waits for the compilations that have begun. No Get may be under way.
  ~KernelCache();

  // One module for each source, in order; those that are missing compile in parallel. Asks
  // `still_wanted` every few milliseconds, and leaves with its error. A compilation that has begun
  // is then finished and kept, and one that has not is dropped unless another caller wants it.
  absl::StatusOr<std::vector<std::shared_ptr<const Module>>> Get(
      absl::Span<const std::string> sources, absl::FunctionRef<absl::Status()> still_wanted);

  // How many sources the compiler has been given.
  [[nodiscard]] int64_t compilations() const { return compilations_; }

 private:
  using Outcome = absl::StatusOr<std::shared_ptr<const Module>>;

  // One source on its way to being a module. `mutex_` guards the fields that change.
  struct Flight {
    const std::string key;
    const std::string source;
    int callers = 0;
    std::optional<Outcome> outcome;
  };

  // The caller counts among the flight's callers, and must take itself off.
  std::shared_ptr<Flight> Join(const std::string& source);
  Outcome Await(const Flight& flight, absl::FunctionRef<absl::Status()> still_wanted);
  void Land(Flight& flight, Outcome outcome);
  void Work();
  Outcome Build(const Flight& flight);

  const std::unique_ptr<Compiler> compiler_;
  const std::string identity_;
  DiskCache disk_;
  std::atomic<int64_t> compilations_ = 0;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable queued_;
  std::condition_variable landed_;
  LruMap<std::shared_ptr<const Module>> modules_{kMostModules};
  absl::flat_hash_map<std::string, std::shared_ptr<Flight>> flights_;  // Those with no outcome.
  std::deque<std::shared_ptr<Flight>> queue_;
  std::vector<std::thread> workers_;
  bool stopping_ = false;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_KERNEL_CACHE_H_
