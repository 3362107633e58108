#include "core/passes/undo.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/ir/analysis/accesses.h"
#include "core/ir/roots.h"
#include "core/passes/moves.h"
#include "core/passes/support/stored.h"
#include "core/status.h"

namespace tilepool {
namespace {

// How long a run may go on after its client has left.
constexpr double kLongestFinish = 20e-3;

// The first statement from which a run would finish.
absl::StatusOr<size_t> FindFinish(const ProgramIr& program, const PassContext& context) {
  double seconds = 0;
  size_t first = program.statements.size();
  for (; first > 0; --first) {
    const Statement& statement = program.statements[first - 1];
    ASSIGN_OR_RETURN(const Estimate estimate, context.estimate(statement));
    seconds +=
        estimate.seconds * static_cast<double>(statement.loop ? statement.loop->blocks() : 1);
    if (estimate.may_fault || seconds > kLongestFinish) break;
  }
  return first;
}

class Saver {
 public:
  // `is_guarded` is by storage.
  Saver(ProgramIr& program, std::vector<bool> is_guarded)
      : program_(program), is_guarded_(std::move(is_guarded)) {}

  // Adds the saves that must come before `statement` to `out`.
  absl::Status SaveFor(const Statement& statement, std::vector<Statement>& out) {
    auto writes = AssignmentsOf(statement);
    // Indices that are read must be restored before they are used to restore.
    std::ranges::stable_partition(writes, [&](const Assignment* write) {
      return std::ranges::any_of(write->indices,
                                 [&](NodeId id) { return statement.graph[id].reads; });
    });
    for (const Assignment* write : writes) {
      const PlannedTensor& tensor = program_.tensors[write->tensor];
      const auto elements = static_cast<double>(tensor.type.layout.ElementCount());
      const double points = statement.graph.Volume(SetOf(write->axes));
      double& saved = saved_[tensor.storage][write->tensor];
      if (!is_guarded_[tensor.storage] || points == 0 || saved >= elements) continue;
      // Once the parts add up to the whole, the whole is saved, and no more after that.
      saved += points;
      if (write->axes.size() > kMostDimensions) saved = elements;
      Statement place = saved >= elements
                            ? EachElementOf(write->tensor, tensor, statement.graph.real())
                            : PlaceOf(statement.graph, *write);
      place.origin.lines = statement.origin.lines;
      RETURN_IF_ERROR(Save(std::move(place), out));
    }
    return absl::OkStatus();
  }

  void AddRestores(std::vector<Statement>& out) && {
    std::ranges::move(std::views::reverse(restores_), std::back_inserter(out));
  }

 private:
  // A write of the same elements, which lacks its value. The tensors that its indices read must
  // from now on be restored too.
  Statement PlaceOf(const Graph& graph, const Assignment& write) {
    const NodeId unused = write.indices.front();
    Statement place = StatementOf(graph, {.tensor = write.tensor,
                                          .axes = write.axes,
                                          .indices = write.indices,
                                          .value = unused,
                                          .wanted = unused});
    for (const int tensor : ReadsOf(place)) {
      is_guarded_[program_.tensors[tensor].storage] = true;
      saved_.erase(program_.tensors[tensor].storage);
    }
    return place;
  }

  absl::Status Save(Statement place, std::vector<Statement>& out) {
    Graph& graph = place.graph;
    Assignment& back = place.assignment;
    const PlannedTensor target = program_.tensors[back.tensor];
    const Dtype dtype = target.type.dtype;
    ASSIGN_OR_RETURN(PlannedTensor backup,
                     TensorOver(graph, back.axes, absl::StrCat("(old ", target.name, ")"), dtype));
    backup.is_backup = true;

    Assignment copy{
        .tensor = program_.Add(std::move(backup)),
        .axes = back.axes,
        .value = graph.Read(back.tensor, dtype, back.indices, graph.Make({.kind = KindOf(dtype)})),
        .wanted = graph.Condition(true),
        .creates = true};
    for (const int axis : copy.axes) copy.indices.push_back(graph.Coordinate(axis));
    // Points that collide all put back the same value.
    back.value = graph.Read(copy.tensor, dtype, copy.indices);
    back.wanted = Inside(graph, back.tensor, target, back.indices);
    MoveAsBits(graph, copy, dtype);
    MoveAsBits(graph, back, dtype);

    Statement& save = out.emplace_back(StatementOf(graph, copy));
    save.origin = place.origin;
    save.duty = Duty::kSaves;
    place.duty = Duty::kRestores;
    restores_.push_back(std::move(place));
    return absl::OkStatus();
  }

  ProgramIr& program_;
  std::vector<bool> is_guarded_;
  // By storage and then by tensor: how many elements have been saved.
  absl::flat_hash_map<int, absl::flat_hash_map<int, double>> saved_;
  std::vector<Statement> restores_;
};

}  // namespace

absl::Status PrepareUndo(ProgramIr& program, const PassContext& context) {
  std::vector<bool> is_resident(program.tensors.size());  // By storage, of those that are written.
  for (const PlannedTensor& tensor : program.tensors) {
    if (tensor.written && tensor.input && context.inputs[*tensor.input].is_resident)
      is_resident[tensor.storage] = true;
  }
  if (std::ranges::count(is_resident, true) == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const size_t finish, FindFinish(program, context));

  const auto lasts = [&](const Assignment* write) {
    return is_resident[program.tensors[write->tensor].storage];
  };
  const auto commit = std::find_if(program.statements.begin() + static_cast<ptrdiff_t>(finish),
                                   program.statements.end(), [&](const Statement& statement) {
                                     return std::ranges::any_of(AssignmentsOf(statement), lasts);
                                   });
  if (commit != program.statements.end()) commit->duty = Duty::kCommits;

  Saver saver(program, is_resident);
  std::vector<Statement> guarded;
  for (size_t position = 0; position < program.statements.size(); ++position) {
    RETURN_IF_ERROR(context.still_wanted());
    Statement& statement = program.statements[position];
    if (position < finish && !statement.loop) RETURN_IF_ERROR(saver.SaveFor(statement, guarded));
    guarded.push_back(std::move(statement));
  }
  std::move(saver).AddRestores(guarded);
  program.statements = std::move(guarded);
  return absl::OkStatus();
}

absl::Status NoteFirstUses(ProgramIr& program, const PassContext& /*context*/) {
  std::vector<bool> is_used(program.tensors.size());  // By storage.
  const auto note = [&](int id, FirstUse use) {
    PlannedTensor& tensor = program.tensors[id];
    if (!is_used[tensor.storage]) tensor.first_use = use;
    is_used[tensor.storage] = true;
  };
  for (const Statement& statement : program.statements) {
    for (const int tensor : ReadsOf(statement)) note(tensor, FirstUse::kNeeds);
    const Assignment& write = statement.assignment;
    const bool replaces =
        !write.update && CoversTensor(statement.graph, write, program.tensors[write.tensor]);
    note(write.tensor, replaces ? FirstUse::kReplaces : FirstUse::kNeeds);
  }
  return absl::OkStatus();
}

}  // namespace tilepool
