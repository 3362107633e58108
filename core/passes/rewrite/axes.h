// Splits result axes that reductions read in runs.

#ifndef CORE_PASSES_REWRITE_AXES_H_
#define CORE_PASSES_REWRITE_AXES_H_

#include "core/passes/rewrite/draft.h"

namespace tilepool::rewrite {

// Splits a result axis `a` into "a // c" and "a % c" where an operand then reads only one of them,
// and so is reused along the other. Grouped heads become query rows, and a convolution's groups, a
// transposed one's phases and tiles of routed rows become batches.
void NormaliseAxes(Draft& draft);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_AXES_H_
