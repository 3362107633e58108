// One request to tune a computation, from admission to the plan that it settles on.

#ifndef SERVER_TUNING_TUNER_H_
#define SERVER_TUNING_TUNER_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/execution/computation.h"
#include "server/tuning/rehearsal.h"
#include "server/tuning/search.h"

namespace tilepool {

// Used by one thread, in three steps, as a Job is. It writes none of its inputs.
class Tuner {
 public:
  static constexpr double kMostSeconds = 3600;

  // Hears what fraction of the time has gone, while the device is free. Its error ends the search.
  using Progress = absl::FunctionRef<absl::Status(double)>;

  // Plans the computation, and allocates its uploaded inputs and two sets of its results.
  static absl::StatusOr<Tuner> Admit(Team& team, Computation computation, double seconds,
                                     StillWanted still_wanted);

  [[nodiscard]] const Tensor& input(int position) const { return resolution_.inputs[position]; }
  [[nodiscard]] const Device& device() const { return resolution_.allotment->device(); }

  // Searches until no neighbour wins or its time is up, and returns the plan that runs now get.
  // If it fails, they get what they got before.
  absl::StatusOr<Planned> Run(StillWanted still_wanted, Progress progress);

 private:
  Tuner(Team& team, Computation computation, Resolution resolution, double seconds);

  absl::Status Allocate(StillWanted still_wanted);
  // These take `in_time`, which also fails once the time is up.
  absl::Status Search(StillWanted in_time, absl::FunctionRef<absl::Status()> report);
  absl::StatusOr<bool> Beats(const Program& challenger, StillWanted in_time);
  absl::StatusOr<bool> IsRight(StillWanted in_time);

  Team& team_;
  Computation computation_;
  Resolution resolution_;
  double seconds_;
  // The first runs the default plan, once. The second runs all the others.
  std::vector<Rehearsal> rehearsals_;
  Candidate best_;
  bool has_verdict_ = false;  // Whether `best_` has met the tuning that was there before.
};

}  // namespace tilepool

#endif  // SERVER_TUNING_TUNER_H_
