#include "server/tuning/rehearsal.h"

#include <algorithm>
#include <chrono>

#include "absl/container/flat_hash_map.h"
#include "core/status.h"
#include "server/tensors/transfer.h"

namespace tilepool {

absl::StatusOr<Rehearsal> Rehearsal::Make(Allotment& allotment, const Plan& plan,
                                          absl::Span<const Input> inputs,
                                          absl::Span<const Tensor> tensors,
                                          StillWanted still_wanted) {
  Rehearsal rehearsal(allotment, inputs);
  absl::flat_hash_map<const Storage*, std::shared_ptr<Storage>> copies;
  for (const PlannedTensor& planned : plan.tensors) {
    if (!planned.input || !planned.written) continue;
    const std::shared_ptr<Storage>& original = tensors[*planned.input].storage;
    if (copies.contains(original.get())) continue;
    ASSIGN_OR_RETURN(const Tensor copy, MakeBytes(allotment, original->memory->size()));
    copies.emplace(original.get(), copy.storage);
    rehearsal.copies_.push_back({.original = original, .copy = copy});
  }

  for (const PlannedTensor& planned : absl::MakeSpan(plan.tensors).first(plan.stored_apart)) {
    Tensor& tensor = rehearsal.tensors_.emplace_back();
    if (planned.input) {
      tensor = tensors[*planned.input];
      if (const auto copy = copies.find(tensor.storage.get()); copy != copies.end())
        tensor.storage = copy->second;
    } else {
      ASSIGN_OR_RETURN(tensor, MakeTensor(allotment, planned.type, still_wanted));
    }
    if (planned.written) rehearsal.results_.push_back(tensor);
  }
  return rehearsal;
}

absl::StatusOr<double> Rehearsal::Run(const Program& program, StillWanted still_wanted,
                                      absl::Span<double> by_dispatch) {
  RETURN_IF_ERROR(GrowWorkspace(program.plan().workspace_bytes));
  RETURN_IF_ERROR(Restore(still_wanted));
  std::vector<uintptr_t> addresses(tensors_.size());
  std::ranges::transform(tensors_, addresses.begin(), AddressOf);
  const std::unique_ptr<Launch> launch = program.Start({.tensors = addresses,
                                                        .workspace = AddressOf(workspace_),
                                                        .inputs = inputs_,
                                                        .is_timed = !by_dispatch.empty()});

  Scheduler::Turn turn(allotment_.account());
  while (!launch->done()) {
    RETURN_IF_ERROR(still_wanted());
    const size_t position = launch->position();
    const double before = turn.busy_seconds();
    RETURN_IF_ERROR(turn.RunSlice(*launch, nullptr, still_wanted));
    if (!by_dispatch.empty()) by_dispatch[position] += turn.busy_seconds() - before;
  }
  return turn.busy_seconds();
}

absl::Status Rehearsal::Spoil(StillWanted still_wanted) {
  for (const Tensor& result : results_) RETURN_IF_ERROR(ZeroAll(*result.storage, still_wanted));
  return absl::OkStatus();
}

absl::Status Rehearsal::Restore(StillWanted still_wanted) {
  for (const auto& [original, copy] : copies_) {
    const Tensor whole{.storage = original, .type = copy.type};
    RETURN_IF_ERROR(CopyElements(whole, copy, still_wanted));
  }
  return absl::OkStatus();
}

absl::Status Rehearsal::GrowWorkspace(int64_t bytes) {
  if (bytes <= (workspace_.storage ? workspace_.storage->memory->size() : 0))
    return absl::OkStatus();
  workspace_ = {};
  ASSIGN_OR_RETURN(workspace_, MakeBytes(allotment_, bytes));
  return absl::OkStatus();
}

}  // namespace tilepool
