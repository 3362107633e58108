// Turns writes into a formula's own tensors into new versions of them, which can then be fused.
//
//   t[i] = a[i] * 2           t[i] = a[i] * 2
//   t[i] += b[i]              t'[i] = t[i] + b[i]
//
// A temporary that is put together from a few boxes becomes a choice between them:
//
//   t[i:8] = 0                t[i:8] = 0
//   t[4 + j] = b[j]           t'[i] = where(i >= 4, pad(b[i - 4]), t[i])
//
// Nothing else may have read the version before, or both would take memory.
#ifndef CORE_PASSES_VERSIONS_H_
#define CORE_PASSES_VERSIONS_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status VersionTensors(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_VERSIONS_H_
