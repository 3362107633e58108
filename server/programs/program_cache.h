// Remembers formulas and their programs, so that a warm request parses and plans nothing.

#ifndef SERVER_PROGRAMS_PROGRAM_CACHE_H_
#define SERVER_PROGRAMS_PROGRAM_CACHE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/plan/literals.h"
#include "core/plan/plan.h"
#include "core/plan/request.h"
#include "kernels/jit/lru_map.h"
#include "kernels/jit/requester.h"
#include "server/device/device.h"
#include "server/programs/formula_text.h"
#include "server/programs/program.h"
#include "server/programs/tuning_store.h"
#include "server/resources/budget.h"
#include "server/resources/lock_table.h"
#include "server/resources/mutex.h"
#include "server/resources/still_wanted.h"

namespace tilepool {

// The plan for a request, which may be compiled already.
class Planned {
 public:
  [[nodiscard]] const Plan& plan() const { return program_ ? program_->plan() : plan_; }

  [[nodiscard]] bool is_compiled() const { return program_ != nullptr; }

 private:
  friend class ProgramCache;

  std::shared_ptr<const Program> program_;
  std::string key_;
  // These two are set only when there is no program.
  Plan plan_;
  std::unique_ptr<Reservation> room_;
};

// One team's, for one device. Thread-safe. Cold requests are planned one at a time, so a team's
// planning takes one core at most. A warm request waits for no other.
class ProgramCache {
 public:
  static constexpr int64_t kMostFormulaKibibytes = 4096;

  // Plans are weighed by their memory: a kernel is 1, and 1 more for every 128 operations and every
  // 4 uses. What is kept is a part of the first figure, within the next two. The last also counts
  // plans that wait for a compiler, and those that are running.
  static constexpr int64_t kKeptByAllTeams = 16384;
  static constexpr int64_t kLeastKept = 1024;
  static constexpr int64_t kMostKept = 8192;
  static constexpr int64_t kMostAlive = 65536;

  // Only requests that are to run teach a formula which of its axes vary.
  enum class Purpose : uint8_t { kRun, kExplain };

  ProgramCache(Device& device, const std::filesystem::path& cache_dir, std::string_view team)
      : device_(device), tunings_(cache_dir, team, device) {}

  // Compiles none of the plan's kernels, but may wait for the device to be prepared.
  absl::StatusOr<Planned> Find(const FormulaText& text, const Request& request, Purpose purpose,
                               StillWanted still_wanted);

  absl::StatusOr<std::shared_ptr<const Program>> Compile(Planned planned, StillWanted still_wanted);

  // The request's program under `tuning`, which it does not keep.
  absl::StatusOr<std::shared_ptr<const Program>> Try(const FormulaText& text,
                                                     const Request& request, const Tuning& tuning,
                                                     StillWanted still_wanted);

  // From now on, requests in this one's class of shapes are planned with `tuning`, where it fits.
  absl::Status Adopt(const FormulaText& text, const Request& request, const Tuning& tuning,
                     StillWanted still_wanted);

  void ShareAmong(int64_t teams);
  void Clear();

  [[nodiscard]] const Requester& kernels() const { return *requester_; }
  [[nodiscard]] int64_t hits() const { return hits_; }
  [[nodiscard]] int64_t misses() const { return misses_; }

 private:
  struct KnownFormula;

  std::shared_ptr<KnownFormula> FindFormula(const FormulaText& text);
  absl::StatusOr<std::shared_ptr<KnownFormula>> AddFormula(const FormulaText& text);
  // Sets the key, and says whether it found the program.
  bool FindProgram(const KnownFormula& known, const Request& request, Planned& planned);
  // Gives `planned` a plan, and room for it. The caller has the planner's lock.
  absl::Status Replan(const KnownFormula& known, const Request& request, const Tuning& tuning,
                      History& history, Planned& planned, StillWanted still_wanted);
  absl::StatusOr<std::shared_ptr<const Program>> Build(Planned& planned, StillWanted still_wanted);

  Device& device_;
  TuningStore tunings_;
  const std::shared_ptr<Requester> requester_ = std::make_shared<Requester>();
  Budget alive_{kMostAlive};
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;

  LockTable table_;
  LockTable::Lock planner_;  // It guards the two below, and the formulas' histories.
  uint64_t next_serial_ = 0;
  LiteralHistory literals_;

  Mutex mutex_;
  LruMap<std::shared_ptr<KnownFormula>> formulas_ ABSL_GUARDED_BY(mutex_){kMostFormulaKibibytes};
  LruMap<std::shared_ptr<const Program>> programs_ ABSL_GUARDED_BY(mutex_){kMostKept};
};

}  // namespace tilepool

#endif  // SERVER_PROGRAMS_PROGRAM_CACHE_H_
