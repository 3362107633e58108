// Runs a separable filter as one pass for each of its axes.

#ifndef CORE_PASSES_REWRITE_SEPARABLE_H_
#define CORE_PASSES_REWRITE_SEPARABLE_H_

#include "core/passes/rewrite/draft.h"

namespace tilepool::rewrite {

// In `sum(wy * wx * x[iy, ix], r, s)`, the sum along `s` depends on `r` and its pixel only through
// the index `iy`. It becomes a temporary along that dimension of `x`, so the filter costs the sum
// of its taps. A sum whose factors and tests fall apart by axis becomes a product of sums.
void SeparateFilters(Draft& draft);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_SEPARABLE_H_
