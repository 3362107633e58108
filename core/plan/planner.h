// From a formula to the kernels that compute it.
#ifndef CORE_PLAN_PLANNER_H_
#define CORE_PLAN_PLANNER_H_

#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formula/syntax.h"
#include "core/ir/history.h"
#include "core/plan/literals.h"
#include "core/plan/plan.h"
#include "core/plan/request.h"
#include "core/schedule/target.h"

namespace tilepool {

struct PlanOptions {
  // It is asked for each statement, in each pass. Its error stops the planning.
  std::function<absl::Status()> still_wanted = [] { return absl::OkStatus(); };
  Tuning tuning;
  LiteralHistory* literals = nullptr;  // Of earlier formulas too. It learns from this one.
  // If it is set, it sees the program as it is checked, and after each pass.
  std::function<void(std::string_view pass, const ProgramIr&)> observe;
};

// Checks `formula` against `request`, and plans it for `target`. The plan is right for every
// request with the same signature.
//
// `history` holds the sizes that this formula has come with, and decides which are dynamic. It
// learns from this request, even from one that fails: pass a copy where that is not wanted.
absl::StatusOr<Plan> MakePlan(const Formula& formula, const Request& request, const Target& target,
                              History& history, const PlanOptions& options = {});

}  // namespace tilepool

#endif  // CORE_PLAN_PLANNER_H_
