// Makes a `+=` whose writes may collide as accurate as a sum.
//
// Atomic adds into the tensor itself would round at each one, so that 256 + 1 stays 256 in bf16.
// They go into f64 sums instead, which are then added to the tensor once:
//
//   bins[x[i]] += w[i]        sums[b] = 0
//                             sums[x[i]] += w[i]
//                             bins[b] = where(sums[b] != 0, bins[b] + sums[b])
//
// Where the tensor is much larger than the write, there is a sum for each point instead, so that
// the time follows the write. Of the points that collide, one is elected to own their sum:
//
//   table[ids[t], d] += g[t, d]      rows[t] = ids[t]
//                                    owners[rows[t]] = t
//                                    sums[t, d] = 0
//                                    sums[owners[rows[t]], d] += g[t, d]
//                                    table[rows[t], d] = where(sums[t, d] != 0, ...)
//
// For an f64 tensor each sum is a pair, whose second number collects the first one's rounding
// errors.

#ifndef CORE_PASSES_SCATTER_ADD_H_
#define CORE_PASSES_SCATTER_ADD_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/ir/program.h"

namespace tilepool {

struct Expansion {
  std::vector<Statement> statements;  // In the order in which they run.
  size_t main = 0;                    // The one that computes the value.
};

// Adds the temporaries to `tensors`. Any other statement, and integer adds, come back as they are.
absl::StatusOr<Expansion> ExpandScatterAdd(Statement statement,
                                           std::vector<PlannedTensor>& tensors);

}  // namespace tilepool

#endif  // CORE_PASSES_SCATTER_ADD_H_
