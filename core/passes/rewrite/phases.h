// Walks only the terms that a test such as `(t - r) % 2 == 0` keeps.

#ifndef CORE_PASSES_REWRITE_PHASES_H_
#define CORE_PASSES_REWRITE_PHASES_H_

#include <cstdint>

#include "core/passes/rewrite/draft.h"

namespace tilepool::rewrite {

// Where a sum keeps one `r` in every `period`, and which one depends on `axis`, it comes to run
// along "r // period" instead. That is how a transposed convolution is usually written, and it then
// reads its weights by the phase `axis % period`.
void SkipPhases(Draft& draft, int axis, int64_t period);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_PHASES_H_
