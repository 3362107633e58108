#include "server/execution/writes.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tilepool {

absl::Status Writes::Begin(Shelf* shelf) {
  absl::InlinedVector<std::shared_ptr<Storage>, 4> written;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const PlannedTensor& planned = plan_.tensors[i];
    const std::shared_ptr<Storage>& storage = tensors_[i].storage;
    if (planned.written && !storage->named.expired()) written.push_back(storage);
    if (storage->damage != Damage::kNone && planned.first_use != FirstUse::kNone && !Replaces(i))
      return CheckIntact(*storage, absl::StrCat("input ", planned.name));
  }
  ASSIGN_OR_RETURN(marks_, UnsavedMarks::Put(shelf, written));
  return absl::OkStatus();
}

void Writes::Commit() const {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (Replaces(i)) tensors_[i].storage->damage = Damage::kNone;
  }
}

void Writes::Settle(Launch& launch, bool can_go_on) const {
  const size_t position = launch.position();
  const auto begun =
      absl::MakeSpan(plan_.dispatches).first(std::min(position + 1, plan_.first_restore));
  bool is_undone = false;
  if (std::ranges::count(begun, Duty::kCommits, &Dispatch::duty) > 0 ||
      position == plan_.first_restore) {
    if (can_go_on && RunToEnd(launch).ok()) {
      Commit();
      return;
    }
  } else if (bindings_.saves) {
    Bindings undoing = bindings_;
    undoing.undoes = position;
    is_undone = RunToEnd(*program_.Start(undoing)).ok();
  }
  if (!is_undone) MarkDamaged(begun);
  marks_.TakeBack();
}

bool Writes::Replaces(size_t tensor) const {
  const PlannedTensor& planned = plan_.tensors[tensor];
  if (planned.first_use != FirstUse::kReplaces) return false;
  const auto& [dtype, layout] = planned.type;
  const int64_t size = tensors_[tensor].storage->memory->size();
  return BytesOf(dtype, layout.ElementCount()) == size ||
         (!layout.tiles().empty() && layout.offset() == 0 && StorageBytesOf(planned.type) == size);
}

absl::Status Writes::RunToEnd(Launch& launch) const {
  Scheduler::Turn turn(allotment_.account());
  while (!launch.done()) RETURN_IF_ERROR(turn.RunSlice(launch, nullptr, absl::OkStatus));
  return absl::OkStatus();
}

void Writes::MarkDamaged(absl::Span<const Dispatch> begun) const {
  for (const Dispatch& dispatch : begun) {
    if (plan_.KernelOf(dispatch).launcher().tiles() == 0) continue;
    for (const Store& store : plan_.KernelOf(dispatch).kernel().stores) {
      const int tensor = dispatch.tensors[store.slot];
      if (plan_.tensors[tensor].input) tensors_[tensor].storage->damage = Damage::kInterrupted;
    }
  }
}

}  // namespace tilepool
