// Rewrites a checked statement into forms that the families run well.

#ifndef CORE_PASSES_REWRITE_REWRITE_H_
#define CORE_PASSES_REWRITE_REWRITE_H_

#include <vector>

#include "core/ir/program.h"
#include "core/passes/rewrite/labels.h"

namespace tilepool {

struct Rewritten {
  Graph graph;
  // In the order in which they run. The last is the statement's own, and the others write
  // temporaries. It no longer `creates` if its axes are not those of its tensor.
  std::vector<Assignment> assignments;
  bool is_too_large = false;  // It has reductions, but no rewrite was tried.
};

// Whether any of its axes is. Such a statement is never rewritten.
bool IsEmpty(const Statement& statement);

Rewritten AsWritten(Statement statement);

// Adds the temporaries to `tensors`. Nothing here depends on the target. An axis that `stated`
// names is left as it is, and one that it names by a rewrite's label is made.
Rewritten Rewrite(Statement statement, std::vector<PlannedTensor>& tensors, const Labels& stated);

}  // namespace tilepool

#endif  // CORE_PASSES_REWRITE_REWRITE_H_
