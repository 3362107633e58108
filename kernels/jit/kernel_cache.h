// From sources to loaded kernels: out of memory, else off the disk, else through the compiler.

#ifndef KERNELS_JIT_KERNEL_CACHE_H_
#define KERNELS_JIT_KERNEL_CACHE_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/status.h"
#include "kernels/jit/compiler.h"
#include "kernels/jit/disk_cache.h"
#include "kernels/jit/lru_map.h"
#include "kernels/jit/requester.h"

namespace tilepool {

// All of a KernelCache that does not depend on what a loaded kernel is.
class UntypedKernelCache {
 public:
  using Loaded = std::shared_ptr<const void>;
  using Outcome = absl::StatusOr<Loaded>;
  using Loader = Outcome (*)(std::string_view bytes);

  static constexpr int64_t kMostModules = 2048;
  static constexpr int64_t kMostDiskBytes = int64_t{1} << 30;

  UntypedKernelCache(std::unique_ptr<Compiler> compiler, Loader load,
                     std::filesystem::path directory);

  // No Get may be under way.
  ~UntypedKernelCache();

  absl::StatusOr<std::vector<Loaded>> Get(absl::Span<const std::string> sources,
                                          const std::shared_ptr<Requester>& requester,
                                          absl::FunctionRef<absl::Status()> still_wanted);

 private:
  // One source on its way to being a module. `mutex_` guards the fields that change.
  struct Flight {
    const std::string key;
    const std::string source;
    int callers = 0;
    bool is_taken = false;  // By a worker, by a caller who looks on disk, or to be dropped.
    std::optional<Outcome> outcome;
    std::stop_source abandoned;  // Once it has no caller. It is then no longer in `flights_`.
  };

  using Flights = std::vector<std::shared_ptr<Flight>>;

  // A flight waits in the queue of each requester that wants it.
  struct Queue {
    std::shared_ptr<Requester> requester;
    std::deque<std::shared_ptr<Flight>> flights;
    int compiling = 0;
  };

  // The caller counts among the flight's callers, and must take itself off.
  std::shared_ptr<Flight> Join(const std::string& source,
                               const std::shared_ptr<Requester>& requester);
  void Leave(absl::Span<const std::shared_ptr<Flight>> flights);
  Outcome Await(const Flight& flight, absl::FunctionRef<absl::Status()> still_wanted);
  void Land(Flight& flight, Outcome outcome);
  void Work();
  void Build(const Flights& flights, Requester& requester);
  absl::StatusOr<std::vector<std::string>> CompileJoined(const Flights& flights) const;
  Outcome Keep(const Flight& flight, const absl::StatusOr<std::string>& bytes);

  // These need `mutex_`.
  void Enqueue(const std::shared_ptr<Flight>& flight, const std::shared_ptr<Requester>& requester);
  std::list<Queue>::iterator ChooseQueue();
  Flights TakeFrom(Queue& queue);

  const std::unique_ptr<Compiler> compiler_;
  const Loader load_;
  const std::string identity_;
  DiskCache disk_;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable queued_;
  std::condition_variable landed_;
  LruMap<Loaded> modules_{kMostModules};
  absl::flat_hash_map<std::string, std::shared_ptr<Flight>> flights_;  // Those awaited.
  std::list<Queue> queues_;  // The one that was served longest ago is first.
  size_t compiling_ = 0;
  std::vector<std::thread> workers_;
  bool stopping_ = false;
};

// Thread-safe. Callers that want the same source share one compilation, and a source that is
// cached waits for none. `Module::Load` makes a module of the bytes that the compiler gave.
//
// Requesters share the compilers evenly, one for each core. A requester with none may always start
// one, so it never waits for another's compilations, however long they take.
template <typename Module>
class KernelCache {
 public:
  // With an empty `directory`, kernels are kept in memory only.
  KernelCache(std::unique_ptr<Compiler> compiler, std::filesystem::path directory)
      : cache_(std::move(compiler), Load, std::move(directory)) {}

  // One module for each source, in order; those that are missing compile in parallel, and
  // several to a process if they are many. Asks
  // `still_wanted` every few milliseconds, and leaves with its error. Compilations that no other
  // caller wants are then stopped, or never begun.
  absl::StatusOr<std::vector<std::shared_ptr<const Module>>> Get(
      absl::Span<const std::string> sources, const std::shared_ptr<Requester>& requester,
      absl::FunctionRef<absl::Status()> still_wanted) {
    ASSIGN_OR_RETURN(const auto loaded, cache_.Get(sources, requester, still_wanted));
    std::vector<std::shared_ptr<const Module>> modules;
    modules.reserve(loaded.size());
    for (const auto& one : loaded) modules.push_back(std::static_pointer_cast<const Module>(one));
    return modules;
  }

 private:
  static UntypedKernelCache::Outcome Load(std::string_view bytes) { return Module::Load(bytes); }

  UntypedKernelCache cache_;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_KERNEL_CACHE_H_
