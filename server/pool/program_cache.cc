#include "server/pool/program_cache.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/formula/history.h"
#include "core/formula/syntax.h"
#include "core/plan/planner.h"
#include "core/status.h"

namespace tilepool {
namespace {

// At least 1, so that weights also bound the number of entries.
int64_t KibibytesOf(std::string_view text) { return 1 + (std::ssize(text) / 1024); }

}  // namespace

struct ProgramCache::KnownFormula {
  const Formula formula;
  const uint64_t serial;  // Stands for the text in the keys of programs.
  Mutex mutex;
  History history ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<Planned> ProgramCache::Find(std::string_view text, const Request& request,
                                           Purpose purpose, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(const std::shared_ptr<KnownFormula> known, FindFormula(text));
  std::string key = absl::StrCat(known->serial, " ", SignatureOf(request, known->formula));
  Planned planned;
  {
    const MutexLock lock(mutex_);
    if (const std::shared_ptr<const Program>* program = programs_.Find(key)) {
      planned.program_ = *program;
      return planned;
    }
  }
  RETURN_IF_ERROR(device_.Prepare(still_wanted));
  const MutexLock lock(known->mutex);
  History history = known->history;  // A mistaken request must not make an axis dynamic.
  ASSIGN_OR_RETURN(planned.plan_, MakePlan(known->formula, request, device_.target(), history));
  if (purpose == Purpose::kRun) known->history = std::move(history);
  planned.key_ = std::move(key);
  return planned;
}

absl::StatusOr<std::shared_ptr<const Program>> ProgramCache::Compile(Planned planned,
                                                                     StillWanted still_wanted) {
  if (planned.program_) return std::move(planned.program_);
  const int64_t weight = std::ssize(planned.plan_.kernels) + KibibytesOf(planned.key_);
  ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                   device_.Compile(std::move(planned.plan_), still_wanted));
  std::vector<std::shared_ptr<const Program>> displaced;  // Destroyed once the lock is released.
  const MutexLock lock(mutex_);
  displaced = programs_.Insert(std::move(planned.key_), program, weight);
  return program;
}

absl::StatusOr<std::shared_ptr<ProgramCache::KnownFormula>> ProgramCache::FindFormula(
    std::string_view text) {
  {
    const MutexLock lock(mutex_);
    if (const std::shared_ptr<KnownFormula>* known = formulas_.Find(text)) return *known;
  }
  ASSIGN_OR_RETURN(Formula formula, Formula::Parse(std::string(text)));
  auto parsed = std::make_shared<KnownFormula>(std::move(formula), next_serial_++);
  std::vector<std::shared_ptr<KnownFormula>> displaced;  // Destroyed once the lock is released.
  const MutexLock lock(mutex_);
  if (const std::shared_ptr<KnownFormula>* known = formulas_.Find(text)) return *known;
  displaced = formulas_.Insert(std::string(text), parsed, KibibytesOf(text));
  return parsed;
}

}  // namespace tilepool
