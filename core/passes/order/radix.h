// Orders a long row by the digits of its keys, in linear time. The row is cut into chunks, which
// count their digits side by side. The kernels of one digit serve all of them.

#ifndef CORE_PASSES_ORDER_RADIX_H_
#define CORE_PASSES_ORDER_RADIX_H_

#include "core/passes/order/ranker.h"

namespace tilepool {

// How many digits of 8 bits tell the integers in `range` apart.
int DigitsOf(Range range);

// From the last digit to the first: count, scan the counts, and move each entry to its place.
void SortByDigits(Ranker& ranker);

// From the first digit to the last: count the entries that agree so far, and find the rank's digit.
void SelectByDigits(Ranker& ranker);

}  // namespace tilepool

#endif  // CORE_PASSES_ORDER_RADIX_H_
