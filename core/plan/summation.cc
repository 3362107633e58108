#include "core/plan/summation.h"

#include <algorithm>

namespace tilepool {

bool IsFloatSum(const Reduction& reduction) {
  return reduction.monoid == Monoid::kSum && KindOf(reduction.type) == Kind::kFloat;
}

int LongestRun(const Kernel& kernel) { return kernel.contraction || kernel.nest.decoding ? 256 : 64; }

void BankLongRuns(Kernel& kernel, double adds) {
  const int longest = LongestRun(kernel);
  const auto bank = [&](Reduction& reduction) {
    if (IsFloatSum(reduction) && adds > longest) reduction.run = longest;
  };
  if (kernel.reduction) bank(*kernel.reduction);
  if (kernel.rowwise) std::ranges::for_each(kernel.rowwise->sweeps, bank);
}

}  // namespace tilepool
