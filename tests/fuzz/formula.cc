#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/plan/planner.h"
#include "kernels/emit/emit.h"
#include "tests/fuzz/targets.h"
#include "tests/plans/request_text.h"

namespace tilepool {

bool FuzzFormula(std::string_view data) {
  if (data.empty()) return false;
  const Target target = TargetNumber(data[0]);
  const auto [line, text] = std::pair<std::string_view, std::string_view>(
      absl::StrSplit(data.substr(1), absl::MaxSplits('\n', 1)));
  const absl::StatusOr<Formula> formula = Formula::Parse(std::string(text));
  if (!formula.ok()) return false;
  History history;
  Request request = RequestIn(line);
  for (Input& input : request.inputs) input.is_resident = true;  // So that writes are saved.
  const absl::StatusOr<Plan> plan = MakePlan(*formula, request, target, history);
  if (!plan.ok()) {
    const absl::Status& status = plan.status();
    CHECK(absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status) ||
          absl::IsResourceExhausted(status) || absl::IsOutOfRange(status))
        << status;
    return false;
  }
  for (const ScheduledKernel& kernel : plan->kernels) {
    if (kernel.launcher().tiles() == 0) continue;
    // The seeds have names that start so, and no name may reach the compiler.
    CHECK(!absl::StrContains(Emit(kernel, target), "zq"));
  }
  return true;
}

}  // namespace tilepool
