#include "core/plan/planner.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "core/formula/check.h"
#include "core/passes/lower.h"
#include "core/passes/rewrite/rewrite.h"
#include "core/passes/scatter_add.h"
#include "core/passes/split.h"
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

// Whether `stated` can be meant for `kernel`.
bool Suits(const Cuts& stated, const Labels& labels, const Kernel& kernel) {
  const bool multiplies = kernel.Is<Contract>() || kernel.Is<Attention>();
  return labels.AreAllIn(kernel.graph) &&
         (multiplies || stated.leaf == Leaf::kAuto || stated.leaf == Leaf::kFma);
}

class StatementPlanner {
 public:
  StatementPlanner(const Cuts* stated, const Target& target, bool tf32, Plan& plan)
      : stated_(stated), labels_(stated), target_(target), tf32_(tf32), plan_(plan) {}

  // Adds the statement's kernels. Returns whether the last one's tiles are boxes of a new tensor.
  absl::StatusOr<bool> Run(Statement statement) {
    // What suits a dynamic axis at other extents must do for 0 too, where it is not rewritten.
    if (labels_.AnyIsDerived() && IsEmpty(statement)) stated_ = nullptr;
    const size_t tensors = plan_.tensors.size();
    absl::StatusOr<bool> streams = Add(Rewrite(statement, plan_.tensors, labels_));
    if (streams.ok() || labels_.AnyIsDerived()) return streams;

    // The stated axes or leaf may suit only the statement as it is written.
    plan_.tensors.resize(tensors);
    return Add(AsWritten(std::move(statement)));
  }

  // Which of the statement's kernels a partitioning is for.
  [[nodiscard]] size_t main() const { return main_; }

 private:
  // Fuses as far as the target will have it.
  absl::StatusOr<bool> Add(const Rewritten& rewritten) {
    const size_t tensors = plan_.tensors.size();
    absl::StatusOr<std::vector<ScheduledKernel>> kernels = KernelsOf(rewritten, /*fuses=*/true);
    if (kernels.status().code() == Declined().code()) {
      plan_.tensors.resize(tensors);
      kernels = KernelsOf(rewritten, /*fuses=*/false);
    }
    RETURN_IF_ERROR(kernels.status());
    std::ranges::move(*kernels, std::back_inserter(plan_.kernels));
    return rewritten.assignments.back().creates;
  }

  absl::StatusOr<std::vector<ScheduledKernel>> KernelsOf(const Rewritten& rewritten, bool fuses) {
    std::vector<Kernel> kernels;
    for (const Assignment& assignment : rewritten.assignments) {
      ASSIGN_OR_RETURN(
          Expansion expansion,
          ExpandScatterAdd({.graph = rewritten.graph, .assignment = assignment}, plan_.tensors));
      for (size_t i = 0; i < expansion.statements.size(); ++i) {
        ASSIGN_OR_RETURN(const size_t main, AddKernels(expansion.statements[i], fuses, kernels));
        if (i == expansion.main) main_ = main;
      }
    }

    // A partitioning that names the axis of a reduction which was split off is for that reduction.
    if (stated_ != nullptr && !Suits(*stated_, labels_, kernels[main_])) {
      for (size_t i = 0; i < kernels.size(); ++i) {
        if (Suits(*stated_, labels_, kernels[i])) main_ = i;
      }
    }
    const Setting setting{.target = target_, .tensors = plan_.tensors, .tf32 = tf32_};
    std::vector<ScheduledKernel> scheduled;
    for (size_t i = 0; i < kernels.size(); ++i) {
      ASSIGN_OR_RETURN(ScheduledKernel one,
                       ScheduledKernel::Make(std::make_shared<const Kernel>(std::move(kernels[i])),
                                             i == main_ ? stated_ : nullptr, setting));
      scheduled.push_back(std::move(one));
    }
    return scheduled;
  }

  // Returns the position of the one that computes the statement's value.
  absl::StatusOr<size_t> AddKernels(Statement& statement, bool fuses,
                                    std::vector<Kernel>& kernels) {
    ASSIGN_OR_RETURN(const Parts parts,
                     Split(statement, plan_.tensors, labels_.Among(statement.graph), fuses));
    const size_t main = kernels.size() + parts.main;
    for (const Assignment& part : parts.assignments)
      kernels.push_back(Lower(statement.graph, part, plan_.tensors));
    return main;
  }

  const Cuts* stated_;
  Labels labels_;
  const Target& target_;
  bool tf32_;
  Plan& plan_;
  size_t main_ = 0;
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const Formula& formula, const Request& request, const Target& target,
                              History& history, absl::FunctionRef<absl::Status()> still_wanted,
                              const Tuning& tuning) {
  ASSIGN_OR_RETURN(CheckedFormula checked,
                   Check(formula, request.inputs, request.space, request.outputs, history));
  ASSIGN_OR_RETURN(const std::vector<const Cuts*> stated, StatedCuts(request, checked));

  Plan plan{.tensors = std::move(checked.tensors), .tuning = tuning};
  // A new tensor's tiles are final as they finish, unless a later statement writes into it.
  std::vector<std::optional<int>> streamed_by(plan.tensors.size());
  for (size_t i = 0; i < checked.statements.size(); ++i) {
    RETURN_IF_ERROR(still_wanted());
    const int tensor = checked.statements[i].assignment.tensor;
    const auto tuned = tuning.find(static_cast<int>(i));
    const bool is_tuned = stated[i] == nullptr && tuned != tuning.end();
    StatementPlanner planner(is_tuned ? &tuned->second : stated[i], target, request.tf32, plan);
    const size_t earlier = plan.kernels.size();
    ASSIGN_OR_RETURN(const bool streams, planner.Run(std::move(checked.statements[i])));
    if (stated[i] == nullptr) plan.free_kernels.emplace(i, earlier + planner.main());
    streamed_by[tensor] =
        streams ? std::optional(static_cast<int>(plan.kernels.size()) - 1) : std::nullopt;
  }
  for (const int tensor : checked.outputs) {
    plan.outputs.push_back(
        {.name = plan.tensors[tensor].name, .tensor = tensor, .streamed_by = streamed_by[tensor]});
  }
  LayOutWorkspace(plan, target.workers);
  return plan;
}

}  // namespace tilepool
