// Recognises a softmax that was spelled out. If any is still stored, it fuses again, since that may
// be attention's.
//
//   e = exp(s[i, j] - max(s[i, j], j))
//   p[i, j] = e / sum(e, j)               p[i, j] = softmax(s[i, j], j)
//
// Such a softmax still gives NaN for a row that is all -inf.
#ifndef CORE_PASSES_FUSION_SOFTMAX_H_
#define CORE_PASSES_FUSION_SOFTMAX_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status FuseSpelledSoftmaxes(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_FUSION_SOFTMAX_H_
