// Computes a costly expression once, where a kernel would do it again and again.

#ifndef CORE_PASSES_REWRITE_TABLES_H_
#define CORE_PASSES_REWRITE_TABLES_H_

#include "core/passes/rewrite/draft.h"

namespace tilepool::rewrite {

// A filter's weights are functions of a tap and of one coordinate, but its kernel would evaluate
// them for every pixel. Such an expression becomes a small table, where that is a clear gain.
// Contractions are left alone, as they evaluate an operand only once for each stage.
void Tabulate(Draft& draft);

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_TABLES_H_
