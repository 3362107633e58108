// Turns each statement into statements that are one kernel each: it rewrites it, gives a colliding
// `+=` its sums, and splits off the reductions that no family can do together.
//
//   y[i, j] = softmax(sum(a[i, k] * b[k, j], k), j)
//
//   t[i, j] = sum(a[i, k] * b[k, j], k)
//   y[i, j] = exp(t[i, j] - sweep.max(t[i, j], j)) / sweep.sum(...)
//
// A stated partitioning goes to the one that it is meant for.
#ifndef CORE_PASSES_KERNELS_H_
#define CORE_PASSES_KERNELS_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status SplitIntoKernels(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_KERNELS_H_
