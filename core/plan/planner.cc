#include "core/plan/planner.h"

#include <algorithm>
#include <utility>

#include "core/formula/check.h"
#include "core/plan/cut.h"
#include "core/plan/lower.h"
#include "core/plan/match.h"
#include "core/plan/split.h"
#include "core/plan/workspace.h"
#include "core/status.h"

namespace tilepool {
namespace {

// The partitioning that the request states for each statement, or null.
absl::StatusOr<std::vector<const Cuts*>> StatedCuts(const Request& request,
                                                    const CheckedFormula& checked) {
  const std::vector<Statement>& statements = checked.statements;
  std::vector<const Cuts*> stated(statements.size());
  if (request.cuts && !statements.empty()) {
    stated[std::ranges::max_element(statements, {}, &Statement::line) - statements.begin()] =
        &*request.cuts;
  }
  for (const auto& [name, cuts] : request.cuts_by_result) {
    bool used = false;
    for (size_t i = 0; i < statements.size(); ++i) {
      if (checked.tensors[statements[i].assignment.tensor].name != name) continue;
      stated[i] = &cuts;
      used = true;
    }
    if (!used)
      return Invalid("a partitioning is given for %s, which no statement makes or writes", name);
  }
  return stated;
}

// Those of the graph's axes that `cuts` gives an edge or a split.
AxisSet NamedAxes(const Graph& graph, const Cuts* cuts) {
  AxisSet named = 0;
  for (int i = 0; cuts != nullptr && std::cmp_less(i, graph.axes().size()); ++i) {
    const Axis& axis = graph.axes()[i].label;
    for (const Level& level : cuts->levels) {
      if (Find(level.edges, axis) || Find(level.across, axis)) named |= Only(i);
    }
  }
  return named;
}

// May leave temporaries and kernels in `plan` when it fails.
absl::Status TryKernels(Statement statement, const Cuts* stated, const Target& target, bool tf32,
                        bool fuses, Plan& plan) {
  const AxisSet named = NamedAxes(statement.graph, stated);
  ASSIGN_OR_RETURN(const Parts parts, Split(statement, plan.tensors, named, fuses));
  std::vector<Kernel> kernels;
  for (const Assignment& part : parts.assignments) {
    Kernel& kernel = kernels.emplace_back(Lower(statement.graph, part, plan.tensors));
    if (kernel.attention) continue;
    kernel.contraction = MatchContraction(kernel);
    if (kernel.contraction) kernel.family = Family::kContract;
  }

  // A partitioning that names the axis of a reduction which was split off is for that reduction.
  const auto has_them_all = [&](const Kernel& kernel) {
    return std::popcount(NamedAxes(kernel.graph, stated)) == std::popcount(named);
  };
  const Kernel* main = &kernels[parts.main];
  if (!has_them_all(*main)) {
    for (const Kernel& kernel : kernels) {
      if (has_them_all(kernel)) main = &kernel;
    }
  }
  for (Kernel& kernel : kernels) {
    RETURN_IF_ERROR(Cut(kernel, &kernel == main ? stated : nullptr,
                        {.target = target, .tensors = plan.tensors, .tf32 = tf32}));
    plan.kernels.push_back(std::move(kernel));
  }
  return absl::OkStatus();
}

// Fused as far as the target will have it.
absl::Status AddKernels(const Statement& statement, const Cuts* stated, const Target& target,
                        bool tf32, Plan& plan) {
  const size_t tensors = plan.tensors.size();
  const size_t kernels = plan.kernels.size();
  const absl::Status fused = TryKernels(statement, stated, target, tf32, /*fuses=*/true, plan);
  if (fused.code() != Declined().code()) return fused;
  plan.tensors.resize(tensors);
  plan.kernels.resize(kernels);
  return TryKernels(statement, stated, target, tf32, /*fuses=*/false, plan);
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Formula& formula, const Request& request, const Target& target,
                              History& history) {
  ASSIGN_OR_RETURN(CheckedFormula checked,
                   Check(formula, request.inputs, request.space, request.outputs, history));
  ASSIGN_OR_RETURN(const std::vector<const Cuts*> stated, StatedCuts(request, checked));

  Plan plan{.tensors = std::move(checked.tensors)};
  // A new tensor's tiles are final as they finish, unless a later statement writes into it.
  std::vector<std::optional<int>> streamed_by(plan.tensors.size());
  for (size_t i = 0; i < checked.statements.size(); ++i) {
    const Statement statement = std::move(checked.statements[i]);
    RETURN_IF_ERROR(AddKernels(statement, stated[i], target, request.tf32, plan));
    streamed_by[statement.assignment.tensor] =
        statement.assignment.creates ? std::optional(static_cast<int>(plan.kernels.size()) - 1)
                                     : std::nullopt;
  }
  for (const int tensor : checked.outputs) {
    plan.outputs.push_back(
        {.name = plan.tensors[tensor].name, .tensor = tensor, .streamed_by = streamed_by[tensor]});
  }
  LayOutWorkspace(plan, target.workers);
  return plan;
}

}  // namespace tilepool
