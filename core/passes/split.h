// Splits a statement into parts that each make one kernel.

#ifndef CORE_PASSES_SPLIT_H_
#define CORE_PASSES_SPLIT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/ir/program.h"

namespace tilepool {

// Which families may take several reductions at once.
enum class Fusing : uint8_t { kAll, kRowsAndAttention, kNone };

struct Parts {
  // In the order in which they run. Each has at most one reduction, scan or order that stands
  // alone, or else those that their roles put together. None reads an element that it
  // writes at another point, and one has an `update` only where its writes may collide.
  std::vector<Assignment> assignments;
  int main = 0;  // The one that computes the statement's value.
};

// Adds to the statement's graph, and adds the temporaries to `tensors`. `named` are the axes
// that a stated partitioning cuts, which are kept in one kernel if they can be.
absl::StatusOr<Parts> Split(Statement& statement, std::vector<PlannedTensor>& tensors,
                            AxisSet named, Fusing fusing);

}  // namespace tilepool

#endif  // CORE_PASSES_SPLIT_H_
