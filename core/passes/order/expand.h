// Chooses how to put entries in order, and spells that out in statements.
//
//   Keys that are in order already   compaction: a scan gives each entry that is kept its place
//   One rank of a long row           selection, digit by digit (radix.h)
//   Few ranks, or a short row        one kernel of the order family, or of the pairwise family
//   Any other                        a radix sort (radix.h)

#ifndef CORE_PASSES_ORDER_EXPAND_H_
#define CORE_PASSES_ORDER_EXPAND_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/passes/rewrite/rewrite.h"

namespace tilepool {

// What one kernel can keep: so many entries of any row, or all of a row so long.
inline constexpr int64_t kMostLeadingRanks = 2048;
inline constexpr int64_t kLongestSortedRow = 4096;
// That isolating and expanding an order may add to its statement.
inline constexpr int kAxesToOrder = 6;

// For a statement whose value is a kEntry. It adds the temporaries to `tensors`.
absl::StatusOr<Rewritten> ExpandOrder(Statement statement, std::vector<PlannedTensor>& tensors);

}  // namespace tilepool

#endif  // CORE_PASSES_ORDER_EXPAND_H_
