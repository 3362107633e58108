// Computes a value once, where several statements compute it from the same tensors.
//
//   a[i] = exp(x[i])          a[i] = exp(x[i])
//   b[j] = exp(x[j])
//   y[i] = a[i] * b[i]        y[i] = a[i] * a[i]
//
// Within one statement, its graph does the same for subexpressions.
#ifndef CORE_PASSES_COMMON_STATEMENTS_H_
#define CORE_PASSES_COMMON_STATEMENTS_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status MergeCommonStatements(ProgramIr& program, const PassContext& context);

// The same for the pairwise kernels that splitting makes, such as the greatest score of a softmax
// that several statements use. Other parts stay apart: a large one that two statements shared could
// not be made in blocks.
absl::Status MergeCommonStatistics(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_COMMON_STATEMENTS_H_
