// One run of a computation, from admission to its results.

#ifndef SERVER_EXECUTION_JOB_H_
#define SERVER_EXECUTION_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/device.h"
#include "server/execution/computation.h"
#include "server/execution/writes.h"
#include "server/resources/still_wanted.h"
#include "server/teams/team.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Used by one thread, in three steps: admit it, fill its uploaded inputs, run it.
class Job {
 public:
  enum class Fate : uint8_t {
    kSent,      // Its elements go to the client. Nothing else can reach them, so they need no lock.
    kKept,      // It is to get a handle.
    kResident,  // It is a resident input, and so has a handle.
  };

  struct Result {
    std::string name;
    Tensor tensor;
    Fate fate;
    std::string_view handle;  // Of a resident input.
    bool is_streamed;         // Whether finished tiles will cover it.
  };

  // Hears from a run between slices, while the device is free for others. Its error ends the run.
  struct Listener {
    bool wants_tiles = false;     // It hears after each slice that finishes some.
    bool wants_progress = false;  // It hears after the first slice, and then every 50 ms.
    absl::FunctionRef<absl::Status(absl::Span<const FinishedTile> tiles, double progress)> hear;
  };

  // Plans the computation, reserves all the memory that it will need, and allocates that.
  static absl::StatusOr<Job> Admit(Team& team, Computation computation, StillWanted still_wanted);

  // The tensor of one of the inputs that the client gave, until the run.
  [[nodiscard]] const Tensor& input(int number) const {
    return inputs_[computation_.PositionOfGiven(number)];
  }

  // Whether its run should be over in well under a millisecond.
  [[nodiscard]] bool is_quick() const;

  // In the order of the outputs. Their elements are final after the run.
  [[nodiscard]] const std::vector<Result>& results() const { return results_; }

  // Compiles if need be, locks the resident inputs, and runs to the end. If that fails, its writes
  // to those are whole or undone. Afterwards the job holds no lock, and no memory but that of its
  // results.
  absl::Status Run(StillWanted still_wanted, const Listener* listener = nullptr);

  [[nodiscard]] const std::string& device() const { return allotment_.name(); }
  // How long its run has waited for the device.
  [[nodiscard]] double waited_seconds() const { return waited_seconds_; }

 private:
  Job(Team& team, Computation computation, Resolution resolution);

  absl::Status Allocate(StillWanted still_wanted);
  absl::Status ShareStoredArrays(StillWanted still_wanted);
  absl::Status RunToEnd(Launch& launch, const Listener* listener, StillWanted still_wanted,
                        const Writes& writes);
  void ListResults(const std::vector<bool>& kept);
  [[nodiscard]] std::optional<std::string_view> HandleOf(const PlannedTensor& tensor) const;

  Team& team_;
  Allotment& allotment_;
  std::optional<Reservation> visit_;
  Computation computation_;
  Planned planned_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> tensors_;  // Those of the plan's that are stored apart.
  Tensor workspace_;
  bool saves_ = false;  // Whether that has room for the backups.
  std::vector<Result> results_;
  double waited_seconds_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_EXECUTION_JOB_H_
