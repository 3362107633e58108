#include "core/schedule/summation.h"

#include <algorithm>

namespace tilepool {

void BankLongRuns(Schedule& schedule, double adds, bool is_product) {
  const Reduction* reduction = schedule.kernel->reduction();
  const auto* rowwise = schedule.kernel->As<Rowwise>();
  const bool sums = rowwise != nullptr
                        ? std::ranges::any_of(rowwise->sweeps, &Reduction::IsFloatSum)
                        : reduction != nullptr && reduction->IsFloatSum();
  const int longest = is_product ? kLongestProductRun : kLongestRun;
  if (sums && adds > longest) schedule.run = longest;
}

}  // namespace tilepool
