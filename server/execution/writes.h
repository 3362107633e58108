// Sees to it that a run's writes to resident tensors happen wholly or not at all.
#ifndef SERVER_EXECUTION_WRITES_H_
#define SERVER_EXECUTION_WRITES_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "server/device/device.h"
#include "server/programs/program.h"
#include "server/tensors/allotment.h"
#include "server/tensors/saving.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// For one run, which holds the locks of its inputs. It keeps references to its arguments.
class Writes {
 public:
  // `tensors` are those of the plan that are stored apart.
  Writes(const Program& program, const Bindings& bindings, absl::Span<const Tensor> tensors,
         Allotment& allotment)
      : program_(program), bindings_(bindings), tensors_(tensors), allotment_(allotment) {}

  // Before the run. Fails if that needs the values of a damaged tensor. Otherwise it marks the
  // files of the stored tensors that it will write, which are on `shelf`.
  absl::Status Begin(Shelf* shelf);

  // For a run that never began.
  void Forgo() const { marks_.TakeBack(); }

  // After a run to the end: what it has replaced is no longer damaged.
  void Commit() const;

  // After a run that began and stopped early. It is finished if it `can_go_on` and is past the
  // point of no return. Otherwise it is undone or, failing that, what it wrote is damaged.
  void Settle(Launch& launch, bool can_go_on) const;

 private:
  [[nodiscard]] bool Replaces(size_t tensor) const;
  // It cannot be stopped.
  absl::Status RunToEnd(Launch& launch) const;
  void MarkDamaged(absl::Span<const Dispatch> begun) const;

  const Program& program_;
  const Plan& plan_ = program_.plan();
  const Bindings& bindings_;
  absl::Span<const Tensor> tensors_;
  Allotment& allotment_;
  UnsavedMarks marks_;
};

}  // namespace tilepool

#endif  // SERVER_EXECUTION_WRITES_H_
