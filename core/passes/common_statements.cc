#include "core/passes/common_statements.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/ir/analysis/accesses.h"
#include "core/ir/analysis/fingerprint.h"
#include "core/ir/roots.h"
#include "core/serialiser.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Equal for creations that give equal tensors. `writes` counts those to each storage so far.
std::string ValueKeyOf(const Statement& statement, const ProgramIr& program,
                       const std::vector<int>& writes) {
  Fingerprint fingerprint = Fingerprint::Of(statement);
  fingerprint.tensors.pop_back();  // Its result.
  Serialiser serialise;
  serialise(fingerprint.form, program.tensors[statement.assignment.tensor].type.dtype);
  for (const int tensor : fingerprint.tensors)
    serialise(tensor, writes[program.tensors[tensor].storage]);
  for (const NodeId id : fingerprint.scalars) serialise(statement.graph[id].index);
  for (const NodeId id : fingerprint.literals) serialise(statement.graph[id].bits);
  return std::move(serialise).Take();
}

void ReadOriginals(Statement& statement, const std::vector<int>& originals) {
  if (std::ranges::all_of(ReadsOf(statement), [&](int id) { return originals[id] == id; })) return;
  RewriteNodes(statement, [&](NodeId, Node node) {
    if (node.IsRead()) node.index = originals[node.index];
    return statement.graph.Make(std::move(node));
  });
}

absl::Status MergeAmong(ProgramIr& program, const PassContext& context,
                        absl::FunctionRef<bool(const Statement&)> may_merge) {
  const std::vector<Usage> usage = UsageOf(program);
  std::vector<int> writes(program.tensors.size());
  std::vector<int> originals(program.tensors.size());
  std::iota(originals.begin(), originals.end(), 0);
  absl::flat_hash_map<std::string, size_t> firsts;  // Positions among those that are kept.

  std::vector<Statement> kept;
  for (Statement& statement : program.statements) {
    RETURN_IF_ERROR(context.still_wanted());
    ReadOriginals(statement, originals);
    const int result = statement.assignment.tensor;
    if (usage[result].IsWrittenOnce() && may_merge(statement)) {
      const auto [first, is_new] =
          firsts.try_emplace(ValueKeyOf(statement, program, writes), kept.size());
      if (!is_new && !usage[result].is_output && statement.stated == nullptr) {
        originals[result] = kept[first->second].assignment.tensor;
        kept[first->second].origin.Absorb(statement.origin);
        continue;
      }
    }
    ++writes[program.tensors[result].storage];
    kept.push_back(std::move(statement));
  }
  program.statements = std::move(kept);
  return absl::OkStatus();
}

}  // namespace

absl::Status MergeCommonStatements(ProgramIr& program, const PassContext& context) {
  return MergeAmong(program, context, [](const Statement&) { return true; });
}

absl::Status MergeCommonStatistics(ProgramIr& program, const PassContext& context) {
  const auto is_statistic = [](const Statement& statement) {
    return statement.assignment.creates &&
           statement.graph[statement.assignment.value].role == Role::kPairwise;
  };
  if (std::ranges::none_of(program.statements, is_statistic)) return absl::OkStatus();
  return MergeAmong(program, context, is_statistic);
}

}  // namespace tilepool
