#include "core/plan/planner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/formula/check.h"
#include "core/passes/blocks.h"
#include "core/passes/common_statements.h"
#include "core/passes/dead_code.h"
#include "core/passes/fusion/fuse.h"
#include "core/passes/fusion/softmax.h"
#include "core/passes/kernels.h"
#include "core/passes/order/isolate.h"
#include "core/passes/prefixes.h"
#include "core/passes/siblings/siblings.h"
#include "core/passes/undo.h"
#include "core/passes/versions.h"
#include "core/plan/assemble.h"
#include "core/plan/kernel_table.h"
#include "core/plan/workspace.h"
#include "core/status.h"

namespace tilepool {
namespace {

struct NamedPass {
  std::string_view name;
  absl::Status (*run)(ProgramIr&, const PassContext&);
};

// The compiler. Each pass's header shows what it does.
constexpr auto kPasses = std::to_array<NamedPass>({
    {"versions", VersionTensors},
    {"dead code", RemoveDeadCode},
    {"first uses", NoteFirstUses},
    {"orders", IsolateOrders},
    {"prefixes", ScanPrefixes},
    {"common statements", MergeCommonStatements},
    {"fusion", Fuse},
    {"softmax", FuseSpelledSoftmaxes},
    {"scores", FuseScores},
    {"kernels", SplitIntoKernels},
    // From here on, each statement is one kernel.
    {"common statistics", MergeCommonStatistics},
    {"siblings", JoinSiblings},
    {"blocks", RunInBlocks},
    {"undo", PrepareUndo},
});

// Enough to keep a GPU busy, or as much as stays in a CPU's caches.
int64_t BlockBytesFor(const Target& target) {
  constexpr int64_t kMost = int64_t{32} << 20;
  constexpr int64_t kForEachWorker = int64_t{2} << 20;
  return target.gpu ? kMost : std::min(kMost, target.workers * kForEachWorker);
}

// Gives each statement the partitioning that the request states for it.
absl::Status AttachStatedCuts(const Request& request, ProgramIr& program) {
  std::vector<Statement>& statements = program.statements;
  if (request.cuts && !statements.empty())
    std::ranges::max_element(statements, {}, &Statement::position)->stated = &*request.cuts;
  absl::flat_hash_set<std::string_view> used;
  for (Statement& statement : statements) {
    const auto stated =
        request.cuts_by_result.find(program.tensors[statement.assignment.tensor].name);
    if (stated == request.cuts_by_result.end()) continue;
    statement.stated = &stated->second;
    used.insert(stated->first);
  }
  for (const auto& [name, cuts] : request.cuts_by_result) {
    if (!used.contains(name))
      return Invalid("a partitioning is given for %s, which no statement makes or writes", name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Formula& formula, const Request& request, const Target& target,
                              History& history, const PlanOptions& options) {
  ASSIGN_OR_RETURN(ProgramIr program, Check(formula, request.inputs, request.space, request.outputs,
                                            history, options.still_wanted));
  RETURN_IF_ERROR(AttachStatedCuts(request, program));
  if (options.observe) options.observe("check", program);

  LiteralHistory own_literals;
  KernelTable kernels(program.tensors, {.target = target, .tf32 = request.tf32},
                      options.literals != nullptr ? *options.literals : own_literals);
  const auto estimate = [&](const Statement& statement) { return kernels.EstimateOf(statement); };
  const PassContext context{.still_wanted = options.still_wanted,
                            .estimate = estimate,
                            .inputs = request.inputs,
                            .block_bytes = BlockBytesFor(target)};
  for (const auto& [name, run] : kPasses) {
    RETURN_IF_ERROR(run(program, context));
    if (options.observe) options.observe(name, program);
  }

  ASSIGN_OR_RETURN(Plan plan, Assemble(program, kernels, options.tuning, options.still_wanted));
  LayOutWorkspace(plan, target.workers);
  return plan;
}

}  // namespace tilepool
