// Finds the reductions that need not store the dots which they are functions of.
//
//   near[i] = argmin(sum((x[i, d] - c[j, d]) ** 2, d), j)
//   near[i] = pairwise.argmin(dot.sum((x[i, d] - c[j, d]) ** 2, d), j)

#ifndef CORE_PASSES_PAIRWISE_H_
#define CORE_PASSES_PAIRWISE_H_

#include "core/ir/program.h"

namespace tilepool {

// Gives those reductions and their dots their roles. A dot that would be stored all the same, or
// that is better stored than computed again, is left as it is.
void MarkPairwise(Graph& graph, Assignment& assignment);

// Spells out the inner sums of at most `most` terms, where they pair the rows of an outer reduction
// with its terms. A distance in three dimensions is then part of a plain reduction's term.
void UnrollPairedSums(Graph& graph, Assignment& assignment, double most);

}  // namespace tilepool

#endif  // CORE_PASSES_PAIRWISE_H_
