// Prints the plans and the source of requests, for every sample target. It compiles no kernel.
//
// On standard input each request is a title, a line for RequestIn, its formula, and a NUL.

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/plan/planner.h"
#include "core/status.h"
#include "kernels/emit/emit.h"
#include "tests/plans/request_text.h"
#include "tests/plans/targets.h"

namespace tilepool {
namespace {

// The numbers that a launch needs, and that the source does not hold.
void PrintLaunch(const CpuSchedule& schedule) {
  for (const Loop& loop : schedule.loops) absl::PrintF("loop %d by %d; ", loop.axis, loop.edge);
  absl::PrintF("%d sums of %d bytes; %d bytes of stages; stretch %d\n", schedule.accumulators,
               schedule.accumulator_bytes, schedule.stage_bytes, schedule.stretch);
}

void PrintLaunch(const GpuSchedule& schedule) {
  const GpuLaunch& launch = schedule.launch;
  for (const GpuPass& pass : launch.passes)
    absl::PrintF("%d cubes of %d x %d threads, %d bytes shared, %d steps; ", pass.cubes,
                 pass.members, pass.threads, pass.shared_bytes, pass.steps);
  absl::PrintF("%d bytes of partial sums; %d carried\n", launch.partials_bytes, launch.carry_bytes);
}

absl::Status Print(std::string_view request, std::string_view text, const Target& target) {
  ASSIGN_OR_RETURN(const Formula formula, Formula::Parse(std::string(text)));
  History history;
  ASSIGN_OR_RETURN(const Plan plan, MakePlan(formula, RequestIn(request), target, history));
  absl::PrintF("%d bytes of workspace\n", plan.workspace_bytes);
  for (const Dispatch& dispatch : plan.dispatches) {
    const ScheduledKernel& scheduled = plan.KernelOf(dispatch);
    const Kernel& kernel = scheduled.kernel();
    absl::PrintF("-- %s: %s, %s, cost %.4g\n", plan.ResultOf(dispatch).name, NameOf(kernel.family),
                 scheduled.launcher().partitioning().ToString(), scheduled.schedule().cost);
    std::visit([](const auto& schedule) { PrintLaunch(schedule); }, scheduled.on_target);
    if (scheduled.launcher().tiles() > 0) std::cout << Emit(scheduled, target);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tilepool

int main() {
  for (std::string record; std::getline(std::cin, record, '\0');) {
    std::vector<std::string_view> parts = absl::StrSplit(record, absl::MaxSplits('\n', 2));
    parts.resize(3);
    for (const tilepool::Target& target : tilepool::SampleTargets()) {
      absl::PrintF("==== %s, on %s\n", parts[0], target.name);
      if (const absl::Status status = tilepool::Print(parts[1], parts[2], target); !status.ok())
        absl::PrintF("%s\n", status.ToString());
    }
  }
}
