// Computes temporaries where they are read, if that costs less than storing them.
//
//   q[t, k] = x[t, k] ** 2
//   m[t] = mean(q[t, k], k)
//   r[t] = rsqrt(m[t])
//   y[t, k] = x[t, k] * r[t]        y[t, k] = x[t, k] * rsqrt(mean(x[t, k] ** 2, k))
//
// The result is what someone would have written by hand, so the passes that follow find its rows,
// its epilogue or its attention as they find those. A temporary keeps the rounding of its type.
// One that stays is told why.
//
// Statements are taken last to first, so that all the readers of each are known by then.
#ifndef CORE_PASSES_FUSION_FUSE_H_
#define CORE_PASSES_FUSION_FUSE_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status Fuse(ProgramIr& program, const PassContext& context);

// Fuses again if dots of very many pairs are still stored, and now gives each reader a copy of
// them. That comes last, since copies would hide a softmax that was spelled out.
absl::Status FuseScores(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_FUSION_FUSE_H_
