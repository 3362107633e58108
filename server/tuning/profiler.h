// One request to time a computation's kernels.
#ifndef SERVER_TUNING_PROFILER_H_
#define SERVER_TUNING_PROFILER_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/execution/computation.h"
#include "server/teams/team.h"

namespace tilepool {

struct Profile {
  std::shared_ptr<const Program> program;
  std::vector<double> seconds;  // By dispatch: the median of a few runs.
};

// Used by one thread, in three steps, as a Job is. It writes none of its inputs.
class Profiler {
 public:
  // Plans the computation, and allocates its uploaded inputs.
  static absl::StatusOr<Profiler> Admit(Team& team, Computation computation,
                                        StillWanted still_wanted);

  [[nodiscard]] const Tensor& input(int position) const { return resolution_.inputs[position]; }
  [[nodiscard]] const Device& device() const { return resolution_.allotment->device(); }

  absl::StatusOr<Profile> Run(StillWanted still_wanted);

 private:
  Profiler(Team& team, Computation computation, Resolution resolution)
      : team_(team), computation_(std::move(computation)), resolution_(std::move(resolution)) {}

  Team& team_;
  Computation computation_;
  Resolution resolution_;
};

}  // namespace tilepool

#endif  // SERVER_TUNING_PROFILER_H_
