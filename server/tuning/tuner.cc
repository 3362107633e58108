#include "server/tuning/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/status.h"
#include "server/tuning/agreement.h"
#include "server/tuning/read_locks.h"

namespace tilepool {
namespace {

// Two plans take turns, so that they share any slow spell of the machine, and each round gives the
// ratio of their times. A challenger is dropped at a median that falls as the rounds go by. To win,
// it must also have been ahead in three rounds of four.
constexpr int kLeastRounds = 8;
constexpr int kMostRounds = 200;
constexpr double kSecondsOfRounds = 0.1;
constexpr double kHopelessRatio = 1.2;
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
  RETURN_IF_ERROR(tuner.Allocate(still_wanted));
  return tuner;
}

Tuner::Tuner(Team& team, Computation computation, Resolution resolution, double seconds)
    : team_(team),
      computation_(std::move(computation)),
      resolution_(std::move(resolution)),
      seconds_(seconds) {}

absl::Status Tuner::Allocate(StillWanted still_wanted) {
  Allotment& allotment = *resolution_.allotment;
  const Plan& plan = resolution_.planned.plan();
  RETURN_IF_ERROR(AllocateUploads(resolution_, still_wanted));
  while (rehearsals_.size() < 2) {
    ASSIGN_OR_RETURN(Rehearsal rehearsal,
                     Rehearsal::Make(allotment, plan, computation_.request.inputs,
                                     resolution_.inputs, still_wanted));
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
  absl::Status status = Search(in_time, [&] { return progress(std::min(elapsed(), 1.0)); });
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
  ReadLocks locks(team_, computation_, resolution_);
  ProgramCache& programs = resolution_.allotment->programs();
  const auto compile = [&](const Tuning& tuning) {
    return programs.Try(computation_.formula, computation_.request, tuning, in_time);
  };
  ASSIGN_OR_RETURN(best_.program, compile({}));
  RETURN_IF_ERROR(locks.Wait(in_time));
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
  std::vector<double> ratios;  // In order of size.
  double seconds = 0;
  for (double done = 0; done < 1;) {
    ASSIGN_OR_RETURN(const double standing, rehearsal.Run(*best_.program, in_time));
    ASSIGN_OR_RETURN(const double challenging, rehearsal.Run(challenger, in_time));
    const double ratio = standing > 0 ? challenging / standing : HUGE_VAL;
    ratios.insert(std::ranges::upper_bound(ratios, ratio), ratio);
    seconds += standing;
    const auto rounds = static_cast<double>(ratios.size());
    done = std::clamp(seconds / kSecondsOfRounds, rounds / kMostRounds, rounds / kLeastRounds);
    const double median = ratios[(ratios.size() - 1) / 2];
    if (median > std::lerp(kHopelessRatio, kWinningRatio, std::min(done, 1.0))) return false;
  }
  if (ratios[ratios.size() * 3 / 4] >= 1) return false;
  // Otherwise an element that the challenger failed to write would still hold the right value.
  RETURN_IF_ERROR(rehearsal.Spoil(in_time));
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
