#include "server/tensors/names.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/tensors/random_digits.h"
#include "spdlog/spdlog.h"

namespace tilepool {

absl::Status Naming::Append(const absl::Cord& bytes) {
  return draft_ ? Cannot("store", description_.name, draft_->writer.Append(bytes))
                : absl::OkStatus();
}

absl::Status Naming::Finish() {
  return draft_ ? Cannot("store", description_.name, draft_->writer.Finish()) : absl::OkStatus();
}

Names::Names(absl::StatusOr<std::unique_ptr<Shelf>> shelf, Place place, LockTable& locks)
    : usable_(shelf.status()), place_(std::move(place)), locks_(locks) {
  if (shelf.ok() && *shelf) {
    absl::StatusOr<Shelf::Files> files = (*shelf)->Recover();
    usable_ = files.status();
    if (files.ok()) {
      shelf_ = *std::move(shelf);
      const MutexLock lock(mutex_);
      for (const std::shared_ptr<StoredFile>& file : *files)
        Set(file->key(), Entry{.unread = file});
    }
  }
  if (!usable_.ok()) spdlog::warn("named tensors will be refused: {}", usable_.message());
}

size_t Names::count() const {
  const MutexLock lock(mutex_);
  return entries_.size();
}

absl::Status Names::Check(std::string_view name) const {
  if (name.size() > kMostNameBytes) {
    return Invalid("a name has %d bytes, and the limit is %d", name.size(), kMostNameBytes);
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return Invalid("the name \"%s\" has a control character", absl::Utf8SafeCEscape(name));
  }
  if (count() >= kMostNames && !EntryOf(KeyOf(name))) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("the team has reached its limit of %d names", kMostNames));
  }
  return Cannot("store", name, usable_);
}

absl::StatusOr<Naming> Names::Begin(std::string_view name, const Tensor& tensor) {
  RETURN_IF_ERROR(Check(name));
  Naming naming;
  naming.description_ = {.name = std::string(name),
                         .type = tensor.type,
                         .read_only = tensor.read_only,
                         .device = tensor.storage->allotment.name()};
  naming.version_ = RandomDigits(FileName::kVersionDigits);
  if (!shelf_) return naming;
  const std::optional<Entry> entry = EntryOf(KeyOf(name));
  const std::shared_ptr<StoredFile> replaced = entry ? entry->file() : nullptr;
  absl::StatusOr<Draft> draft =
      shelf_->Begin(naming.description_, naming.version_, replaced ? replaced->bytes() : 0);
  RETURN_IF_ERROR(Cannot("store", name, draft.status()));
  naming.draft_.emplace(*std::move(draft));
  return naming;
}

absl::StatusOr<Names::Named> Names::Put(Naming naming, const Tensor& tensor) {
  const std::string name = naming.description_.name;
  const std::shared_ptr<StoredFile> file = naming.draft_ ? naming.draft_->file : nullptr;
  Named named = NamedTensor::Make(std::move(naming.description_), std::move(naming.version_),
                                  tensor.storage->allotment, locks_,
                                  {.storage = tensor.storage, .file = file});
  // Their memory and their file go once the locks are released.
  std::optional<Entry> replaced;
  std::shared_ptr<StoredFile> old;
  const MutexLock changing(changing_);
  RETURN_IF_ERROR(Check(name));
  if (file) RETURN_IF_ERROR(Cannot("store", name, shelf_->Publish({file})));
  {
    const MutexLock lock(mutex_);
    replaced = Set(KeyOf(name), Entry{.named = named});
  }
  if (!replaced) return named;
  old = replaced->file();
  if (old) shelf_->Withdraw(*old, /*sync=*/false).IgnoreError();  // The next start deletes it.
  if (replaced->named) replaced->named->LoseName();
  return named;
}

absl::StatusOr<Names::Named> Names::Get(std::string_view name) {
  absl::StatusOr<Named> named = FindKey(KeyOf(name));
  if (absl::IsDataLoss(named.status())) {
    return absl::DataLossError(
        absl::StrFormat("\"%s\" is stored, but %s. Put it again, or remove it with `tilepool rm`",
                        name, named.status().message()));
  }
  RETURN_IF_ERROR(Cannot("open", name, named.status()));
  if (*named) return named;
  return absl::NotFoundError(absl::StrFormat("the team has no tensor named \"%s\"%s%s", name,
                                             usable_.ok() ? "" : ", and ", usable_.message()));
}

absl::StatusOr<Names::Named> Names::FindVersion(std::string_view version) {
  absl::StatusOr<Named> named = FindKey(KeyOfVersion(version));
  if (named.ok()) return *named && (*named)->version() == version ? *named : nullptr;
  return absl::Status(named.status().code(),
                      absl::StrCat("the tensor is stored, but ", named.status().message()));
}

std::vector<Names::Named> Names::List(std::string_view after, size_t most) {
  std::vector<std::string> unread;
  {
    const MutexLock lock(mutex_);
    if (known_.size() < entries_.size()) {
      for (const auto& [key, entry] : entries_) {
        if (entry.unread) unread.push_back(key);
      }
    }
  }
  for (const std::string& key : unread) FindKey(key).IgnoreError();

  std::vector<Named> page;
  const MutexLock lock(mutex_);
  for (auto next = known_.upper_bound(after); next != known_.end() && page.size() < most; ++next)
    page.push_back(next->second);
  return page;
}

std::vector<Names::Named> Names::Known() const {
  const MutexLock lock(mutex_);
  const auto all = std::views::values(known_);
  return {all.begin(), all.end()};
}

absl::Status Names::RemoveVersion(std::string_view version) {
  if (version.empty()) return absl::OkStatus();
  const MutexLock changing(changing_);
  return RemoveKey(KeyOfVersion(version));
}

absl::Status Names::Remove(std::string_view name) {
  const MutexLock changing(changing_);
  return RemoveKey(KeyOf(name));
}

absl::Status Names::RemoveKey(const std::string& key) {
  std::optional<Entry> entry = EntryOf(key);
  if (!entry) return absl::OkStatus();
  if (const std::shared_ptr<StoredFile> file = entry->file())
    RETURN_IF_ERROR(shelf_->Withdraw(*file, /*sync=*/true));
  {
    const MutexLock lock(mutex_);
    entry = Set(key, std::nullopt);
  }
  if (entry && entry->named) entry->named->LoseName();
  return absl::OkStatus();
}

void Names::ForgetUnstored() {
  if (shelf_) return;
  const MutexLock lock(mutex_);
  entries_.clear();
  keys_.clear();
  known_.clear();
}

absl::Status Names::Replace(absl::Span<const std::pair<Named, std::shared_ptr<StoredFile>>> saved) {
  std::vector<Named> tensors;
  Shelf::Files drafts;
  Shelf::Files replaced;  // They are deleted once the lock is released.
  const MutexLock changing(changing_);
  for (const auto& [named, draft] : saved) {
    if (KeyOfVersion(named->version()).empty()) continue;
    tensors.push_back(named);
    drafts.push_back(draft);
  }
  RETURN_IF_ERROR(shelf_->Publish(drafts));
  for (size_t i = 0; i < tensors.size(); ++i) {
    shelf_->Withdraw(*replaced.emplace_back(tensors[i]->parts().file), /*sync=*/false)
        .IgnoreError();
    tensors[i]->SetFile(drafts[i]);
  }
  return absl::OkStatus();
}

std::optional<Names::Entry> Names::EntryOf(std::string_view key) const {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

std::string Names::KeyOfVersion(std::string_view version) const {
  const MutexLock lock(mutex_);
  const auto found = keys_.find(version);
  return found == keys_.end() ? "" : found->second;
}

absl::StatusOr<Names::Named> Names::FindKey(const std::string& key) {
  while (const std::optional<Entry> entry = EntryOf(key)) {
    if (entry->named) return entry->named;
    const std::shared_ptr<StoredFile>& file = entry->unread;
    absl::StatusOr<TensorFileReader> reader = file->Open();
    absl::Status status = reader.status();
    if (status.ok() && KeyOf(reader->description().name) != key)
      status = absl::DataLossError("its file is another tensor's");
    if (!status.ok()) {
      spdlog::error("{} cannot be used: {}", file->path(), status.message());
      return status;
    }
    const Description& description = reader->description();
    Named named = NamedTensor::Make(description, file->version(), place_(description.device),
                                    locks_, {.file = file});
    const MutexLock lock(mutex_);
    if (const auto found = entries_.find(key);
        found != entries_.end() && found->second.unread == file)
      Set(key, Entry{.named = std::move(named)});
  }
  return nullptr;
}

std::optional<Names::Entry> Names::Set(const std::string& key, std::optional<Entry> entry) {
  std::optional<Entry> old;
  if (auto node = entries_.extract(key)) {
    old = std::move(node.mapped());
    keys_.erase(old->version());
    if (old->named) known_.erase(old->named->description().name);
  }
  if (entry) {
    keys_[entry->version()] = key;
    if (entry->named) known_[entry->named->description().name] = entry->named;
    entries_[key] = *std::move(entry);
  }
  return old;
}

}  // namespace tilepool
