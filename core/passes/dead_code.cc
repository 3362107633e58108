#include "core/passes/dead_code.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "core/ir/analysis/accesses.h"

namespace tilepool {

absl::Status RemoveDeadCode(ProgramIr& program, const PassContext& /*context*/) {
  std::vector<bool> is_needed(program.tensors.size());
  for (const int tensor : program.outputs) is_needed[tensor] = true;

  std::vector<Statement> alive;
  for (Statement& statement : std::views::reverse(program.statements)) {
    const int result = statement.assignment.tensor;
    if (!is_needed[result] && !program.tensors[result].input && statement.stated == nullptr)
      continue;
    is_needed[result] = true;  // A write needs the statement that made its tensor.
    for (const int tensor : ReadsOf(statement)) is_needed[tensor] = true;
    alive.push_back(std::move(statement));
  }
  std::ranges::reverse(alive);
  program.statements = std::move(alive);
  return absl::OkStatus();
}

}  // namespace tilepool
