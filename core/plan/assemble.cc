#include "core/plan/assemble.h"

#include <optional>
#include <utility>
#include <vector>

#include "core/ir/roots.h"
#include "core/status.h"

namespace tilepool {
namespace {

// A new tensor's tiles are final as they finish, unless a later statement writes into it.
void ListOutputs(const ProgramIr& program, Plan& plan) {
  std::vector<std::optional<size_t>> streamers(program.tensors.size());
  for (size_t i = 0; i < plan.first_restore; ++i) {
    const Statement& statement = program.statements[i];
    for (const Assignment* write : AssignmentsOf(statement)) streamers[write->tensor].reset();
    if (statement.assignment.creates) streamers[statement.assignment.tensor] = i;
  }
  for (const int tensor : program.outputs) {
    const std::optional<size_t> streamer = streamers[tensor];
    if (streamer) plan.dispatches[*streamer].streams = static_cast<int>(plan.outputs.size());
    plan.outputs.push_back({.name = program.tensors[tensor].name,
                            .tensor = tensor,
                            .is_streamed = streamer.has_value()});
  }
}

// Moves the tensors that are used into the plan, and renumbers them.
void TakeTensors(ProgramIr& program, Plan& plan) {
  std::vector<int> numbers(program.tensors.size(), -1);
  const auto take = [&](int id) {
    if (numbers[id] < 0) {
      numbers[id] = static_cast<int>(plan.tensors.size());
      PlannedTensor& tensor = plan.tensors.emplace_back(std::move(program.tensors[id]));
      if (!tensor.input) tensor.storage = numbers[id];
    }
    return numbers[id];
  };
  for (int id = 0; std::cmp_less(id, numbers.size()) && program.tensors[id].input; ++id) take(id);
  for (Output& output : plan.outputs) output.tensor = take(output.tensor);
  plan.stored_apart = plan.tensors.size();
  for (Dispatch& dispatch : plan.dispatches) {
    for (int& tensor : dispatch.tensors) tensor = take(tensor);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list may grow.
  for (size_t id = 0; id < plan.tensors.size(); ++id) {
    if (const std::optional<int> named = plan.tensors[id].stands_for) {
      const int number = take(*named);
      plan.tensors[id].stands_for = number;
    }
  }
}

}  // namespace

absl::StatusOr<Plan> Assemble(ProgramIr& program, KernelTable& kernels, const Tuning& tuning,
                              absl::FunctionRef<absl::Status()> still_wanted) {
  Plan plan{.tuning = tuning};
  for (Statement& statement : program.statements) {
    RETURN_IF_ERROR(still_wanted());
    ASSIGN_OR_RETURN(Dispatch dispatch, kernels.AddTo(plan, statement));
    if (dispatch.computes())
      plan.cost += static_cast<double>(dispatch.runs()) * plan.KernelOf(dispatch).schedule().cost;
    plan.dispatches.push_back(std::move(dispatch));
    if (statement.duty != Duty::kRestores) ++plan.first_restore;
    statement.graph = {};
  }
  ListOutputs(program, plan);
  TakeTensors(program, plan);
  return plan;
}

}  // namespace tilepool
