// What a request runs, and the memory that it needs.
#ifndef CORE_PLAN_PLAN_H_
#define CORE_PLAN_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ir/program.h"
#include "core/plan/scheduled_kernel.h"
#include "core/plan/tuning.h"

namespace tilepool {

// A tensor that the request asked for.
struct Output {
  std::string name;
  int tensor;  // Its position in Plan::tensors.
  // Whether a dispatch `streams` it. Otherwise it is final only when the whole plan is.
  bool is_streamed = false;
};

// The position of an input among the request's, or else a literal.
using ScalarSource = std::variant<int, double>;

// A kernel, with the tensors and numbers that one statement gives it.
struct Dispatch {
  int kernel = 0;            // In Plan::kernels.
  std::vector<int> tensors;  // By slot, in Plan::tensors.
  std::vector<ScalarSource> scalars;
  int64_t scratch_offset = 0;  // In the workspace.
  // The output of which its tiles are boxes, each final once its tile is done.
  std::optional<int> streams;
  std::optional<BlockLoop> loop;
  Duty duty = Duty::kComputes;
  Origin origin;

  [[nodiscard]] int64_t runs() const { return loop ? loop->blocks() : 1; }
  [[nodiscard]] bool computes() const { return Computes(duty); }
};

// Immutable once made, and so safe to share between threads.
struct Plan {
  // The inputs that are tensors, then the outputs that are new, each in dense storage of its own.
  // The rest lie in the workspace.
  std::vector<PlannedTensor> tensors;
  size_t stored_apart = 0;  // How many come before those.

  std::vector<ScheduledKernel> kernels;  // Each is different.
  std::vector<Dispatch> dispatches;      // In the order in which they run.
  size_t first_restore = 0;              // Those from here on run only to undo the others.
  std::vector<Output> outputs;           // In the order asked.

  // For temporaries and the kernels' scratch. It needs no initial value. May be kTooMany.
  int64_t workspace_bytes = 0;
  int64_t backup_bytes = 0;  // That follow it, if the writes are to be undoable.

  double cost = 0;  // Of all the dispatches that compute, as Schedule counts it.
  Tuning tuning;    // That it was made with.

  [[nodiscard]] const ScheduledKernel& KernelOf(const Dispatch& dispatch) const {
    return kernels[dispatch.kernel];
  }
  // The tensor that a dispatch's first store writes.
  [[nodiscard]] const PlannedTensor& ResultOf(const Dispatch& dispatch) const {
    return tensors[dispatch.tensors[KernelOf(dispatch).kernel().store().slot]];
  }
};

}  // namespace tilepool

#endif  // CORE_PLAN_PLAN_H_
