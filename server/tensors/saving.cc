#include "server/tensors/saving.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "server/tensors/transfer.h"

namespace tilepool {
namespace {

using Named = Names::Named;

enum class IfDamaged : uint8_t { kFail, kSkip };

absl::Status StoresNothing() {
  return absl::FailedPreconditionError(
      "this server stores nothing: it is private, or listens on port 0, or its --data_dir is empty "
      "or unusable");
}

std::vector<std::shared_ptr<Storage>> StoragesOf(absl::Span<const Named> tensors) {
  std::vector<std::shared_ptr<Storage>> storages;
  for (const Named& named : tensors) storages.push_back(named->parts().storage);
  return storages;
}

// `storage` is null if the tensor is not on its device.
absl::Status CheckSavable(const Storage* storage) {
  if (storage == nullptr) {
    return absl::DataLossError(
        "it is damaged: it had been written and not saved when its values were lost. Restore it, "
        "overwrite all of it, or free it");
  }
  RETURN_IF_ERROR(CheckPresent(*storage, "it"));
  return CheckIntact(*storage, "it");
}

absl::StatusOr<std::shared_ptr<StoredFile>> WriteDraft(Shelf& shelf, const NamedTensor& named,
                                                       std::shared_ptr<Storage> storage,
                                                       StillWanted still_wanted) {
  const Description& description = named.description();
  // It takes the place of a file of its own size, so no quota refuses it.
  ASSIGN_OR_RETURN(Draft draft, shelf.Begin(description, named.version(), kTooMany));
  const auto write = [&](const absl::Cord& bytes) {
    RETURN_IF_ERROR(still_wanted());
    return draft.writer.Append(bytes);
  };
  RETURN_IF_ERROR(
      ReadChunks({.storage = std::move(storage), .type = description.type}, write, still_wanted));
  RETURN_IF_ERROR(draft.writer.Finish());
  return draft.file;
}

// The caller has locked `storages`, which are those of `tensors`.
absl::Status SaveLocked(Names& names, absl::Span<const Named> tensors,
                        absl::Span<const std::shared_ptr<Storage>> storages, IfDamaged if_damaged,
                        StillWanted still_wanted) {
  std::vector<size_t> unsaved;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::shared_ptr<StoredFile> file = tensors[i]->parts().file;
    const bool is_damaged = storages[i] && storages[i]->damage != Damage::kNone;
    if (!file || (!file->is_unsaved() && !is_damaged)) continue;
    const absl::Status savable = CheckSavable(storages[i].get());
    if (savable.ok()) unsaved.push_back(i);
    if (if_damaged == IfDamaged::kFail)
      RETURN_IF_ERROR(Cannot("save", tensors[i]->description().name, savable));
  }
  std::vector<std::pair<Named, std::shared_ptr<StoredFile>>> saved;
  for (const size_t i : unsaved) {
    auto draft = WriteDraft(*names.shelf(), *tensors[i], storages[i], still_wanted);
    RETURN_IF_ERROR(Cannot("save", tensors[i]->description().name, draft.status()));
    saved.emplace_back(tensors[i], *std::move(draft));
  }
  return names.Replace(saved);
}

absl::Status SaveTogether(Names& names, LockTable& locks, absl::Span<const Named> tensors,
                          IfDamaged if_damaged, StillWanted still_wanted) {
  while (true) {
    const std::vector<std::shared_ptr<Storage>> storages = StoragesOf(tensors);
    std::vector<LockTable::Claim> claims;
    for (const std::shared_ptr<Storage>& storage : storages) {
      if (storage) claims.push_back({.lock = &storage->lock, .exclusive = false});
    }
    LockTable::Ticket ticket(locks, claims);
    RETURN_IF_ERROR(ticket.Wait(still_wanted));
    // One that was loaded meanwhile may have been written together with another.
    if (storages == StoragesOf(tensors))
      return SaveLocked(names, tensors, storages, if_damaged, still_wanted);
  }
}

}  // namespace

absl::StatusOr<UnsavedMarks> UnsavedMarks::Put(Shelf* shelf,
                                               absl::Span<const std::shared_ptr<Storage>> written) {
  UnsavedMarks marks;
  marks.shelf_ = shelf;
  for (const std::shared_ptr<Storage>& storage : written) {
    const Named named = storage->named.lock();
    if (!named) continue;
    NamedTensor::Parts parts = named->parts();
    // A storage that is no longer its tensor's was lost, and no run can write it.
    if (parts.storage != storage || !parts.file || parts.file->is_unsaved()) continue;
    marks.files_.push_back(std::move(parts.file));
    marks.storages_.push_back(storage);
  }
  if (marks.files_.empty()) return marks;
  const absl::Status status = shelf->MarkUnsaved(marks.files_, true);
  if (status.ok()) return marks;
  marks.TakeBack();
  return absl::Status(status.code(),
                      absl::StrCat("cannot write a stored tensor: ", status.message()));
}

void UnsavedMarks::TakeBack() const {
  Shelf::Files unchanged;
  for (size_t i = 0; i < files_.size(); ++i) {
    const Storage& storage = *storages_[i];
    if (storage.damage != Damage::kInterrupted || storage.memory->loss())
      unchanged.push_back(files_[i]);
  }
  if (!unchanged.empty()) shelf_->MarkUnsaved(unchanged, false).IgnoreError();
}

absl::Status Save(Names& names, LockTable& locks, absl::Span<const std::string> wanted,
                  StillWanted still_wanted) {
  if (names.shelf() == nullptr) return StoresNothing();
  std::vector<Named> tensors;
  for (const std::string_view name : std::set<std::string_view>(wanted.begin(), wanted.end())) {
    ASSIGN_OR_RETURN(tensors.emplace_back(), names.Get(name));
  }
  return SaveTogether(names, locks, tensors, IfDamaged::kFail, still_wanted);
}

absl::Status SaveAll(Names& names, LockTable& locks, StillWanted still_wanted) {
  if (names.shelf() == nullptr) return absl::OkStatus();
  return SaveTogether(names, locks, names.Known(), IfDamaged::kSkip, still_wanted);
}

absl::StatusOr<Names::Named> Restore(Names& names, std::string_view name,
                                     StillWanted still_wanted) {
  if (names.shelf() == nullptr) return StoresNothing();
  ASSIGN_OR_RETURN(Named named, names.Get(name));
  RETURN_IF_ERROR(Cannot("restore", name, named->Restore(*names.shelf(), still_wanted)));
  return named;
}

}  // namespace tilepool
