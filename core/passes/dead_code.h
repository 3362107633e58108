// Removes the statements whose results nothing needs.
//
//   a[i] = exp(x[i])
//   b[i] = x[i] + 1           b[i] = x[i] + 1
//
// A write to an input stays, and so does a statement that has a stated partitioning.
#ifndef CORE_PASSES_DEAD_CODE_H_
#define CORE_PASSES_DEAD_CODE_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status RemoveDeadCode(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_DEAD_CODE_H_
