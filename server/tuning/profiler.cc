#include "server/tuning/profiler.h"

#include <algorithm>
#include <utility>

#include "core/status.h"
#include "server/tuning/read_locks.h"
#include "server/tuning/rehearsal.h"

namespace tilepool {
namespace {

// After one run that warms the caches, it makes so many, or as many as begin in this time.
constexpr size_t kMostProfiledRuns = 9;
constexpr double kProfiledSeconds = 0.5;

}  // namespace

absl::StatusOr<Profiler> Profiler::Admit(Team& team, Computation computation,
                                         StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Resolution resolution,
                   Resolve(team, computation, ProgramCache::Purpose::kRun, still_wanted));
  RETURN_IF_ERROR(AllocateUploads(resolution, still_wanted));
  return Profiler(team, std::move(computation), std::move(resolution));
}

absl::StatusOr<Profile> Profiler::Run(StillWanted still_wanted) {
  Allotment& allotment = *resolution_.allotment;
  ReadLocks locks(team_, computation_, resolution_);
  Profile profile;
  ASSIGN_OR_RETURN(profile.program,
                   allotment.programs().Compile(std::move(resolution_.planned), still_wanted));
  const Plan& plan = profile.program->plan();
  ASSIGN_OR_RETURN(Rehearsal rehearsal,
                   Rehearsal::Make(allotment, plan, computation_.request.inputs, resolution_.inputs,
                                   still_wanted));
  RETURN_IF_ERROR(locks.Wait(still_wanted));
  RETURN_IF_ERROR(rehearsal.Run(*profile.program, still_wanted).status());

  std::vector<std::vector<double>> runs;
  for (double spent = 0; runs.size() < kMostProfiledRuns && spent < kProfiledSeconds;) {
    ASSIGN_OR_RETURN(const double seconds,
                     rehearsal.Run(*profile.program, still_wanted,
                                   absl::MakeSpan(runs.emplace_back(plan.dispatches.size()))));
    spent += seconds;
  }
  std::vector<double> times(runs.size());
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    std::ranges::transform(runs, times.begin(),
                           [&](const std::vector<double>& run) { return run[i]; });
    std::ranges::sort(times);
    profile.seconds.push_back(times[times.size() / 2]);
  }
  return profile;
}

}  // namespace tilepool
