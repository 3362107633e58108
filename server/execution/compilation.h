// Makes functions, and their calls.
#ifndef SERVER_EXECUTION_COMPILATION_H_
#define SERVER_EXECUTION_COMPILATION_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/execution/computation.h"
#include "server/teams/team.h"
#include "server/tensors/function.h"

namespace tilepool {

// Used by one thread, in three steps, as a Job is.
class Compilation {
 public:
  // Plans the computation, and allocates its uploaded inputs.
  static absl::StatusOr<Compilation> Admit(Team& team, Computation computation,
                                           StillWanted still_wanted);

  [[nodiscard]] const Tensor& input(int position) const { return resolution_.inputs[position]; }
  [[nodiscard]] const Device& device() const { return resolution_.allotment->device(); }

  // Compiles the kernels.
  absl::StatusOr<std::shared_ptr<const Program>> Run(StillWanted still_wanted);

  [[nodiscard]] std::shared_ptr<const Function> function() const { return function_; }

 private:
  Compilation(Resolution resolution, std::shared_ptr<const Function> function)
      : resolution_(std::move(resolution)), function_(std::move(function)) {}

  Resolution resolution_;
  std::shared_ptr<const Function> function_;
};

// The function's computation, with the inputs and the session of `call` in the place of its own.
absl::StatusOr<Computation> CallOf(std::shared_ptr<const Function> function, Computation call);

}  // namespace tilepool

#endif  // SERVER_EXECUTION_COMPILATION_H_
