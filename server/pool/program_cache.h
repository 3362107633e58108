// Remembers formulas and their programs, so that a warm request parses and plans nothing.

#ifndef SERVER_POOL_PROGRAM_CACHE_H_
#define SERVER_POOL_PROGRAM_CACHE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/plan/plan.h"
#include "core/plan/request.h"
#include "kernels/jit/lru_map.h"
#include "server/device/device.h"
#include "server/pool/mutex.h"
#include "server/pool/still_wanted.h"

namespace tilepool {

// The plan for a request, which may be compiled already.
class Planned {
 public:
  [[nodiscard]] const Plan& plan() const { return program_ ? program_->plan() : plan_; }

 private:
  friend class ProgramCache;

  std::shared_ptr<const Program> program_;
  // These two are set only when there is no program.
  Plan plan_;
  std::string key_;
};

// Thread-safe. A warm request waits for no other's parsing, planning or compiling.
class ProgramCache {
 public:
  // What is kept, roughly: KiB of formulas' text, and the kernels of all programs.
  static constexpr int64_t kMostFormulaKibibytes = 4096;
  static constexpr int64_t kMostKernels = 8192;

  // Only requests that are to run teach a formula which of its axes vary.
  enum class Purpose : uint8_t { kRun, kExplain };

  explicit ProgramCache(Device& device) : device_(device) {}

  // Compiles none of the plan's kernels, but may wait for the device to be prepared.
  absl::StatusOr<Planned> Find(std::string_view text, const Request& request, Purpose purpose,
                               StillWanted still_wanted);

  absl::StatusOr<std::shared_ptr<const Program>> Compile(Planned planned, StillWanted still_wanted);

 private:
  struct KnownFormula;

  absl::StatusOr<std::shared_ptr<KnownFormula>> FindFormula(std::string_view text);

  Device& device_;
  std::atomic<uint64_t> next_serial_ = 0;

  Mutex mutex_;
  LruMap<std::shared_ptr<KnownFormula>> formulas_ ABSL_GUARDED_BY(mutex_){kMostFormulaKibibytes};
  LruMap<std::shared_ptr<const Program>> programs_ ABSL_GUARDED_BY(mutex_){kMostKernels};
};

}  // namespace tilepool

#endif  // SERVER_POOL_PROGRAM_CACHE_H_
