// Joins kernels that go over the same points and share data, into one with several stores.
//
//   h[t, k] = x[t, k] + d[t, k]               a residual, and its norm
//   y[t, k] = h[t, k] * rsqrt(mean(h[t, k] ** 2, k))
//
//   m[i] = 0.9 * m[i] + g[i]                  an optimiser's step
//   w[i] = w[i] - rate * m[i]
//
//   g[o] = sum(x[k] * gate[o, k], k)          products of few rows that share an operand
//   y[o] = silu(g[o]) * sum(x[k] * up[o, k], k)
//
// A value that the later kernel read from the earlier one stays in a register, and is not stored if
// nothing else reads it.
#ifndef CORE_PASSES_SIBLINGS_SIBLINGS_H_
#define CORE_PASSES_SIBLINGS_SIBLINGS_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status JoinSiblings(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_SIBLINGS_SIBLINGS_H_
