#include "server/tensors/named_tensor.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/tensors/transfer.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

absl::Status Fill(const Tensor& tensor, const StoredFile& file, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(const TensorFileReader reader, file.Open());
  if (reader.description().data_bytes() !=
      BytesOf(tensor.type.dtype, tensor.type.layout.ElementCount())) {
    return absl::DataLossError("its file has become another tensor's");
  }
  TensorWriter writer(tensor, "the file");
  return reader.Read([&](std::string_view bytes) {
    RETURN_IF_ERROR(still_wanted());
    return writer.Append(bytes, still_wanted);
  });
}

absl::Status Verify(const StoredFile& file, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(const TensorFileReader reader, file.Open());
  return reader.Read([&](std::string_view) { return still_wanted(); });
}

}  // namespace

absl::Status Cannot(std::string_view verb, std::string_view name, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrFormat("cannot %s \"%s\": %s", verb, name, status.message())};
}

std::shared_ptr<NamedTensor> NamedTensor::Make(Description description, std::string version,
                                               Allotment& allotment, LockTable& locks,
                                               Parts parts) {
  const std::shared_ptr<Storage> storage = parts.storage;
  std::shared_ptr<NamedTensor> named(new NamedTensor(std::move(description), std::move(version),
                                                     allotment, locks, std::move(parts)));
  if (storage) storage->named = named;
  return named;
}

NamedTensor::NamedTensor(Description description, std::string version, Allotment& allotment,
                         LockTable& locks, Parts parts)
    : description_(std::move(description)),
      version_(std::move(version)),
      allotment_(allotment),
      locks_(locks),
      parts_(std::move(parts)) {}

NamedTensor::Parts NamedTensor::parts() const {
  const MutexLock lock(mutex_);
  return parts_;
}

absl::StatusOr<std::shared_ptr<Storage>> NamedTensor::Load(StillWanted still_wanted) {
  last_used_ = Clock::now();
  if (Parts now = parts(); now.storage && !(now.file && now.storage->memory->loss()))
    return std::move(now.storage);

  LockTable::Ticket ticket(locks_, {{.lock = &loading_, .exclusive = true}});
  RETURN_IF_ERROR(ticket.Wait(still_wanted));
  ASSIGN_OR_RETURN(Parts now, PartsLessWhatIsLost(still_wanted));
  if (now.storage) return std::move(now.storage);
  absl::StatusOr<std::shared_ptr<Storage>> storage = ReadFile(*now.file, still_wanted);
  RETURN_IF_ERROR(Cannot("load", description_.name, storage.status()));
  const MutexLock lock(mutex_);
  parts_.storage = *storage;
  if (!has_name_) parts_.file = nullptr;
  return storage;
}

absl::StatusOr<NamedTensor::Parts> NamedTensor::PartsLessWhatIsLost(StillWanted still_wanted) {
  const std::shared_ptr<Storage> storage = parts().storage;
  const std::optional<std::string> loss = storage ? storage->memory->loss() : std::nullopt;
  // A request that the fault has stopped first takes back its mark on the file.
  std::optional<LockTable::Ticket> ticket;
  if (loss) {
    const LockTable::Claim claim{.lock = &storage->lock, .exclusive = true};
    RETURN_IF_ERROR(ticket.emplace(locks_, absl::MakeSpan(&claim, 1)).Wait(still_wanted));
    unsaved_when_ = *loss;
  }
  const MutexLock lock(mutex_);
  if (loss && parts_.file) parts_.storage = nullptr;
  return parts_;
}

absl::StatusOr<std::shared_ptr<Storage>> NamedTensor::ReadFile(const StoredFile& file,
                                                               StillWanted still_wanted) {
  ASSIGN_OR_RETURN(const Tensor tensor, MakeTensor(allotment_, description_.type, still_wanted));
  Storage& storage = *tensor.storage;
  storage.named = weak_from_this();
  if (file.is_unsaved()) {
    storage.loss = absl::StrFormat(
        "\"%s\" had been written and not saved when %s. Restore it to what was last stored, "
        "overwrite all of it, or free it",
        description_.name, unsaved_when_);
  } else if (absl::Status status = Fill(tensor, file, still_wanted); !status.ok()) {
    if (!absl::IsDataLoss(status)) return status;
    spdlog::error("{} is damaged: {}", file.path(), status.message());
    storage.loss = absl::StrFormat("\"%s\" is stored, but %s. Put it again, or free it",
                                   description_.name, status.message());
  }
  if (!storage.loss.empty()) storage.damage = Damage::kLost;
  return tensor.storage;
}

absl::Status NamedTensor::Restore(Shelf& shelf, StillWanted still_wanted) {
  LockTable::Ticket loading(locks_, {{.lock = &loading_, .exclusive = true}});
  RETURN_IF_ERROR(loading.Wait(still_wanted));
  ASSIGN_OR_RETURN(const Parts before, PartsLessWhatIsLost(still_wanted));
  const std::shared_ptr<Storage>& storage = before.storage;
  std::vector<LockTable::Claim> claims;
  if (storage) claims.push_back({.lock = &storage->lock, .exclusive = true});
  LockTable::Ticket writing(locks_, claims);
  RETURN_IF_ERROR(writing.Wait(still_wanted));

  const std::shared_ptr<StoredFile> file = parts().file;  // A save may have come first.
  if (!file) return absl::NotFoundError("it has just been replaced or freed");
  if (storage && storage->damage == Damage::kNone && !file->is_unsaved()) return absl::OkStatus();
  RETURN_IF_ERROR(Verify(*file, still_wanted));
  if (storage) {
    allotment_.copies().Drop(storage.get());
    storage->damage = Damage::kInterrupted;
    RETURN_IF_ERROR(Fill({.storage = storage, .type = description_.type}, *file, absl::OkStatus));
    storage->damage = Damage::kNone;
  }
  return shelf.MarkUnsaved({file}, false);
}

bool NamedTensor::IsSpare() const {
  const auto& [storage, file] = parts_;
  return storage.use_count() == 1 && file &&
         (!file->is_unsaved() || storage->damage == Damage::kLost);
}

int64_t NamedTensor::spare_bytes() const {
  const MutexLock lock(mutex_);
  return IsSpare() ? parts_.storage->reservation.amount() : 0;
}

void NamedTensor::Unload() {
  std::shared_ptr<Storage> unloaded;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  if (IsSpare()) unloaded = std::move(parts_.storage);
}

void NamedTensor::SetFile(std::shared_ptr<StoredFile> file) {
  const MutexLock lock(mutex_);
  parts_.file.swap(file);
}

void NamedTensor::LoseName() {
  std::shared_ptr<StoredFile> needless;  // It is deleted once the lock is released.
  const MutexLock lock(mutex_);
  has_name_ = false;
  if (parts_.storage && !parts_.storage->memory->loss()) needless = std::move(parts_.file);
}

}  // namespace tilepool
