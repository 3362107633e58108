// Runs of a program that leave its inputs as they were.

#ifndef SERVER_TUNING_REHEARSAL_H_
#define SERVER_TUNING_REHEARSAL_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/device.h"
#include "server/resources/still_wanted.h"
#include "server/tensors/allotment.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Has results of its own, and a copy of each storage that the formula writes. It takes no lock: the
// caller keeps writers away from the inputs. Used by one thread.
class Rehearsal {
 public:
  // `tensors` has one for each of `inputs`, with no storage for a scalar. The rehearsal is for any
  // plan of the request that `plan` is for, and keeps a reference to `inputs`.
  static absl::StatusOr<Rehearsal> Make(Allotment& allotment, const Plan& plan,
                                        absl::Span<const Input> inputs,
                                        absl::Span<const Tensor> tensors, StillWanted still_wanted);

  // Takes its turns at the device like any run. Returns the seconds that its slices took. Given
  // `by_dispatch`, it runs the dispatches one at a time, and adds the seconds of each to that.
  absl::StatusOr<double> Run(const Program& program, StillWanted still_wanted,
                             absl::Span<double> by_dispatch = {});

  // Wipes the results.
  absl::Status Spoil(StillWanted still_wanted);

  // The outputs, and the inputs that are written, as the last run left them.
  [[nodiscard]] const std::vector<Tensor>& results() const { return results_; }

 private:
  struct Copy {
    std::shared_ptr<Storage> original;
    Tensor copy;  // Of all its bytes.
  };

  Rehearsal(Allotment& allotment, absl::Span<const Input> inputs)
      : allotment_(allotment), inputs_(inputs) {}

  absl::Status Restore(StillWanted still_wanted);
  absl::Status GrowWorkspace(int64_t bytes);

  Allotment& allotment_;
  absl::Span<const Input> inputs_;
  std::vector<Copy> copies_;
  std::vector<Tensor> tensors_;  // Those of the plan's that are stored apart.
  std::vector<Tensor> results_;
  Tensor workspace_;
};

}  // namespace tilepool

#endif  // SERVER_TUNING_REHEARSAL_H_
