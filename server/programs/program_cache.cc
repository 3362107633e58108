#include "server/programs/program_cache.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/formula/syntax.h"
#include "core/ir/history.h"
#include "core/plan/planner.h"
#include "core/status.h"
#include "kernels/emit/executable.h"
#include "server/resources/overload.h"

namespace tilepool {
namespace {

// At least 1, so that weights also bound the number of entries.
int64_t KibibytesOf(std::string_view text) { return 1 + (std::ssize(text) / 1024); }

int64_t WeightOf(const Plan& plan, std::string_view key) {
  int64_t weight = KibibytesOf(key) + (std::ssize(plan.dispatches) / 4);
  for (const ScheduledKernel& kernel : plan.kernels)
    weight += 1 + (kernel.schedule().graph.size() / 128);
  return weight;
}

}  // namespace

struct ProgramCache::KnownFormula {
  const Formula formula;
  std::atomic<uint64_t> serial;  // Stands for the text and its tunings in the keys of programs.
  History history;
};

absl::StatusOr<Planned> ProgramCache::Find(const FormulaText& text, const Request& request,
                                           Purpose purpose, StillWanted still_wanted) {
  Planned planned;
  std::shared_ptr<KnownFormula> known = FindFormula(text);
  if (known && FindProgram(*known, request, planned)) return planned;

  LockTable::Ticket ticket(table_, {{.lock = &planner_, .exclusive = true}});
  RETURN_IF_ERROR(ticket.Wait(still_wanted));
  ASSIGN_OR_RETURN(known, AddFormula(text));
  if (FindProgram(*known, request, planned)) return planned;
  ++misses_;
  const Tuning tuning = tunings_.Find(text.key(), ShapeClassOf(request, known->formula));
  History history;  // A mistaken request must not make an axis dynamic.
  // What was tuned at other extents may not fit these.
  if (tuning.empty() || !Replan(*known, request, tuning, history, planned, still_wanted).ok())
    RETURN_IF_ERROR(Replan(*known, request, {}, history, planned, still_wanted));
  if (purpose == Purpose::kRun) known->history = std::move(history);
  return planned;
}

absl::Status ProgramCache::Replan(const KnownFormula& known, const Request& request,
                                  const Tuning& tuning, History& history, Planned& planned,
                                  StillWanted still_wanted) {
  RETURN_IF_ERROR(device_.Prepare(still_wanted));
  history = known.history;
  ASSIGN_OR_RETURN(
      planned.plan_,
      MakePlan(known.formula, request, device_.target(), history,
               {.still_wanted = still_wanted, .tuning = tuning, .literals = &literals_}));

  // Beside a full cache, there is always room for one plan.
  const int64_t weight = std::min(WeightOf(planned.plan_, planned.key_), kMostAlive / 2);
  std::optional<Reservation> room = alive_.Reserve(weight);
  if (!room) {
    return Overloaded(absl::StrCat("the team's plans that are waiting or running on ",
                                   device_.target().name, " have reached their limit of about ",
                                   kMostAlive, " kernels"));
  }
  planned.room_ = std::make_unique<Reservation>(*std::move(room));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Program>> ProgramCache::Compile(Planned planned,
                                                                     StillWanted still_wanted) {
  if (planned.program_) {
    RETURN_IF_ERROR(planned.program_->Prepare());
    return std::move(planned.program_);
  }
  const int64_t weight = WeightOf(planned.plan_, planned.key_);
  ASSIGN_OR_RETURN(std::shared_ptr<const Program> program, Build(planned, still_wanted));
  std::vector<std::shared_ptr<const Program>> displaced;  // Destroyed once the lock is released.
  const MutexLock lock(mutex_);
  displaced = programs_.Insert(std::move(planned.key_), program, weight);
  return program;
}

absl::StatusOr<std::shared_ptr<const Program>> ProgramCache::Build(Planned& planned,
                                                                   StillWanted still_wanted) {
  ASSIGN_OR_RETURN(
      std::unique_ptr<const Runnable> runnable,
      device_.Load(MakeExecutable(planned.plan_, device_.target()), requester_, still_wanted));
  RETURN_IF_ERROR(runnable->Prepare());
  return std::make_shared<const Program>(std::move(planned.plan_), std::move(runnable),
                                         std::move(planned.room_));
}

absl::StatusOr<std::shared_ptr<const Program>> ProgramCache::Try(const FormulaText& text,
                                                                 const Request& request,
                                                                 const Tuning& tuning,
                                                                 StillWanted still_wanted) {
  Planned planned;
  {
    LockTable::Ticket ticket(table_, {{.lock = &planner_, .exclusive = true}});
    RETURN_IF_ERROR(ticket.Wait(still_wanted));
    ASSIGN_OR_RETURN(const std::shared_ptr<KnownFormula> known, AddFormula(text));
    History history;
    RETURN_IF_ERROR(Replan(*known, request, tuning, history, planned, still_wanted));
  }
  return Build(planned, still_wanted);
}

absl::Status ProgramCache::Adopt(const FormulaText& text, const Request& request,
                                 const Tuning& tuning, StillWanted still_wanted) {
  LockTable::Ticket ticket(table_, {{.lock = &planner_, .exclusive = true}});
  RETURN_IF_ERROR(ticket.Wait(still_wanted));
  ASSIGN_OR_RETURN(const std::shared_ptr<KnownFormula> known, AddFormula(text));
  tunings_.Store(text.key(), ShapeClassOf(request, known->formula), tuning);
  known->serial = next_serial_++;
  return absl::OkStatus();
}

void ProgramCache::ShareAmong(int64_t teams) {
  const MutexLock lock(mutex_);
  programs_.set_capacity(std::clamp(kKeptByAllTeams / teams, kLeastKept, kMostKept));
}

void ProgramCache::Clear() {
  const MutexLock lock(mutex_);
  formulas_ = decltype(formulas_)(kMostFormulaKibibytes);
  programs_ = decltype(programs_)(kLeastKept);
}

std::shared_ptr<ProgramCache::KnownFormula> ProgramCache::FindFormula(const FormulaText& text) {
  const MutexLock lock(mutex_);
  const std::shared_ptr<KnownFormula>* known = formulas_.Find(text.key());
  return known != nullptr ? *known : nullptr;
}

absl::StatusOr<std::shared_ptr<ProgramCache::KnownFormula>> ProgramCache::AddFormula(
    const FormulaText& text) {
  if (std::shared_ptr<KnownFormula> known = FindFormula(text)) return known;
  ASSIGN_OR_RETURN(Formula formula, Formula::Parse(std::string(text.text())));
  auto parsed = std::make_shared<KnownFormula>(std::move(formula), next_serial_++);
  std::vector<std::shared_ptr<KnownFormula>> displaced;  // Destroyed once the lock is released.
  const MutexLock lock(mutex_);
  displaced = formulas_.Insert(std::string(text.key()), parsed, KibibytesOf(text.text()));
  return parsed;
}

bool ProgramCache::FindProgram(const KnownFormula& known, const Request& request,
                               Planned& planned) {
  planned.key_ = absl::StrCat(known.serial.load(), " ", SignatureOf(request, known.formula));
  const MutexLock lock(mutex_);
  const std::shared_ptr<const Program>* program = programs_.Find(planned.key_);
  if (program == nullptr) return false;
  ++hits_;
  planned.program_ = *program;
  return true;
}

}  // namespace tilepool
