// From a formula to the kernels that compute it.

#ifndef CORE_PLAN_PLANNER_H_
#define CORE_PLAN_PLANNER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/formula/syntax.h"
#include "core/ir/history.h"
#include "core/plan/plan.h"
#include "core/plan/request.h"
#include "core/schedule/target.h"

namespace tilepool {

// Checks `formula` against `request`, and plans it for `target`. The plan is right for every
// request with the same signature.
//
// `history` holds the sizes that this formula has come with, and decides which are dynamic. It
// learns from this request, even from one that fails: pass a copy where that is not wanted.
//
// It asks `still_wanted` before each statement, and stops with its error.
absl::StatusOr<Plan> MakePlan(const Formula& formula, const Request& request, const Target& target,
                              History& history,
                              absl::FunctionRef<absl::Status()> still_wanted = absl::OkStatus,
                              const Tuning& tuning = {});

}  // namespace tilepool

#endif  // CORE_PLAN_PLANNER_H_
