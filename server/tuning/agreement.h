// Whether two plans gave the same result, but for rounding.

#ifndef SERVER_TUNING_AGREEMENT_H_
#define SERVER_TUNING_AGREEMENT_H_

#include "absl/status/statusor.h"
#include "core/plan/plan.h"
#include "server/resources/still_wanted.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// What rounding may change in the plan's floats, as a share of an element's size plus the mean
// size.
double ToleranceOf(const Plan& plan, bool tf32);

// Compares tensors of one type on their device, element by element. Integers must be equal, and so
// must what is infinite or NaN.
absl::StatusOr<bool> Agree(const Tensor& expected, const Tensor& actual, double tolerance,
                           StillWanted still_wanted);

}  // namespace tilepool

#endif  // SERVER_TUNING_AGREEMENT_H_
