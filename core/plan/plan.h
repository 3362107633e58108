// What a request runs, and the memory that it needs.

#ifndef CORE_PLAN_PLAN_H_
#define CORE_PLAN_PLAN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/tensor.h"
#include "core/plan/scheduled_kernel.h"
#include "core/plan/tuning.h"

namespace tilepool {

// A tensor that the request asked for.
struct Output {
  std::string name;
  int tensor;  // Its position in Plan::tensors.
  // The kernel whose tiles are boxes of this tensor, each final once its tile is done. With none,
  // the tensor is final only when the whole plan is.
  std::optional<int> streamed_by;
};

// Immutable once made, and so safe to share between threads.
struct Plan {
  // Each lies in one of three places: in an input's storage; in the workspace; or, if it is a new
  // tensor that is an output, in dense storage of its own.
  std::vector<PlannedTensor> tensors;
  std::vector<ScheduledKernel> kernels;  // In the order in which they run.
  std::vector<Output> outputs;           // In the order asked.
  // For temporaries and the kernels' scratch. It needs no initial value. May be kTooMany.
  int64_t workspace_bytes = 0;

  // By statement, where the request states no partitioning: the kernel that one would be for.
  std::map<int, int> free_kernels;
  Tuning tuning;  // That it was made with.
};

}  // namespace tilepool

#endif  // CORE_PLAN_PLAN_H_
