#include "server/pool/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/status.h"
#include "server/pool/agreement.h"

namespace tilepool {
namespace {

// Two plans take turns, so that they share any slow spell of the machine, and each one's best run
// counts. A challenger must be ahead by a margin that shrinks from the first round to the last.
constexpr int kLeastRounds = 5;
constexpr int kMostRounds = 200;
constexpr double kSecondsOfRounds = 0.05;
constexpr double kHopelessRatio = 1.3;
constexpr double kWinningRatio = 0.97;

}  // namespace

absl::StatusOr<Tuner> Tuner::Admit(Team& team, Computation computation, double seconds,
                                   StillWanted still_wanted) {
  if (std::isnan(seconds) || seconds <= 0 || seconds > kMostSeconds)
    return Invalid("tuning takes more than 0 and at most %g seconds, not %g", kMostSeconds,
                   seconds);
  ASSIGN_OR_RETURN(Resolution resolution,
                   Resolve(team, computation, ProgramCache::Purpose::kRun, still_wanted));
  Tuner tuner(team, std::move(computation), std::move(resolution), seconds);
  RETURN_IF_ERROR(tuner.Allocate());
  return tuner;
}

Tuner::Tuner(Team& team, Computation computation, Resolution resolution, double seconds)
    : team_(team),
      computation_(std::move(computation)),
      resolution_(std::move(resolution)),
      seconds_(seconds) {}

absl::Status Tuner::Allocate() {
  Allotment& allotment = *resolution_.allotment;
  const Plan& plan = resolution_.planned.plan();
  for (const PlannedTensor& planned : plan.tensors) {
    if (!planned.input || resolution_.inputs[*planned.input].storage) continue;
    ASSIGN_OR_RETURN(resolution_.inputs[*planned.input], MakeTensor(allotment, planned.type));
  }
  while (rehearsals_.size() < 2) {
    ASSIGN_OR_RETURN(
        Rehearsal rehearsal,
        Rehearsal::Make(allotment, plan, computation_.request.inputs, resolution_.inputs));
    rehearsals_.push_back(std::move(rehearsal));
  }
  return absl::OkStatus();
}

absl::StatusOr<Planned> Tuner::Run(StillWanted still_wanted, Progress progress) {
  const auto elapsed = [this, start = Scheduler::Clock::now()] {
    return std::chrono::duration<double>(Scheduler::Clock::now() - start).count() / seconds_;
  };
  const auto in_time = [&] {
    RETURN_IF_ERROR(still_wanted());
    return elapsed() < 1 ? absl::OkStatus() : absl::DeadlineExceededError("the time is up");
  };
  const absl::Status status = Search(in_time, [&] { return progress(std::min(elapsed(), 1.0)); });
  RETURN_IF_ERROR(still_wanted());
  if (!status.ok() && !absl::IsDeadlineExceeded(status)) return status;

  ProgramCache& programs = resolution_.allotment->programs();
  if (has_verdict_)
    RETURN_IF_ERROR(
        programs.Adopt(computation_.formula, computation_.request, best_.tuning, still_wanted));
  return programs.Find(computation_.formula, computation_.request, ProgramCache::Purpose::kRun,
                       still_wanted);
}

absl::Status Tuner::Search(StillWanted in_time, absl::FunctionRef<absl::Status()> report) {
  std::vector<LockTable::Claim> claims;
  claims.reserve(computation_.residents.size());
  for (const Computation::Resident& resident : computation_.residents)
    claims.push_back({.lock = &input(resident.input).storage->lock, .exclusive = false});
  LockTable::Ticket ticket(team_.storage_locks(), claims);

  ProgramCache& programs = resolution_.allotment->programs();
  const auto compile = [&](const Tuning& tuning) {
    return programs.Try(computation_.formula, computation_.request, tuning, in_time);
  };
  ASSIGN_OR_RETURN(best_.program, compile({}));
  RETURN_IF_ERROR(ticket.Wait(in_time));
  RETURN_IF_ERROR(rehearsals_[0].Run(*best_.program, in_time).status());

  const auto challenge = [&](Tuning tuning) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(report());
    const auto program = compile(tuning);
    const absl::StatusOr<bool> has_won =
        program.ok() ? Beats(**program, in_time) : program.status();
    // Any other failure is the challenger's own: the device refuses it, or it needs more memory.
    if (!has_won.ok()) RETURN_IF_ERROR(in_time());
    if (!has_won.value_or(false)) return false;
    best_ = {.tuning = std::move(tuning), .program = *program};
    return true;
  };
  if (const Tuning& earlier = resolution_.planned.plan().tuning; !earlier.empty())
    RETURN_IF_ERROR(challenge(earlier).status());
  has_verdict_ = true;
  return Climb(device(), best_, challenge);
}

absl::StatusOr<bool> Tuner::Beats(const Program& challenger, StillWanted in_time) {
  Rehearsal& rehearsal = rehearsals_[1];
  double standing = HUGE_VAL;
  double challenging = HUGE_VAL;
  for (int round = 1; round <= kMostRounds; ++round) {
    ASSIGN_OR_RETURN(const double first, rehearsal.Run(*best_.program, in_time));
    ASSIGN_OR_RETURN(const double second, rehearsal.Run(challenger, in_time));
    standing = std::min(standing, first);
    challenging = std::min(challenging, second);
    const double done = std::min(round * standing / kSecondsOfRounds, 1.0 * round / kLeastRounds);
    if (done >= 1) break;
    if (challenging > standing * std::lerp(kHopelessRatio, kWinningRatio, done)) return false;
  }
  if (challenging > standing * kWinningRatio) return false;
  // Otherwise an element that the challenger failed to write would still hold the right value.
  RETURN_IF_ERROR(rehearsal.Spoil());
  RETURN_IF_ERROR(rehearsal.Run(challenger, in_time).status());
  return IsRight(in_time);
}

absl::StatusOr<bool> Tuner::IsRight(StillWanted in_time) {
  const double tolerance = ToleranceOf(resolution_.planned.plan(), computation_.request.tf32);
  const std::vector<Tensor>& expected = rehearsals_[0].results();
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSIGN_OR_RETURN(const bool agree,
                     Agree(expected[i], rehearsals_[1].results()[i], tolerance, in_time));
    if (!agree) return false;
  }
  return true;
}

}  // namespace tilepool
