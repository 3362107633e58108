// Turns products with routed weights into grouped ones.

#ifndef CORE_PASSES_REWRITE_ROUTING_H_
#define CORE_PASSES_REWRITE_ROUTING_H_

#include "core/passes/rewrite/draft.h"

namespace tilepool::rewrite {

// In `sum(x[t, k] * w[expert[t], k, n], k)` no two rows are known to share their weights. Where
// each expert has several rows, this sorts them by expert, and the sum becomes a contraction for
// each tile of them, which gathers its rows and scatters its results.
void GroupRoutedRows(Draft& draft);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_ROUTING_H_
