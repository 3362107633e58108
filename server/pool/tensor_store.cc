#include "server/pool/tensor_store.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr size_t kIncarnationDigits = 16;
constexpr size_t kSecretDigits = 32;

std::string RandomDigits(size_t count) {
  std::string bytes(count / 2, '\0');
  PCHECK(getentropy(bytes.data(), bytes.size()) == 0);
  return absl::BytesToHexString(bytes);
}

absl::Status LimitReached(size_t limit, std::string_view what) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("the team has reached its limit of %d %s", limit, what));
}

}  // namespace

TensorStore::TensorStore() : incarnation_(RandomDigits(kIncarnationDigits)) {}

void TensorStore::Open() {
  const MutexLock lock(mutex_);
  is_open_ = true;
}

void TensorStore::Close() {
  const MutexLock lock(mutex_);
  is_open_ = false;
  tensors_.clear();
  names_.clear();
  sessions_.clear();
}

std::string TensorStore::OpenSession() {
  std::string session = NewHandle();
  const MutexLock lock(mutex_);
  sessions_.try_emplace(session);
  return session;
}

void TensorStore::CloseSession(std::string_view session) {
  absl::flat_hash_set<std::string> handles;
  {
    const MutexLock lock(mutex_);
    if (auto closed = sessions_.extract(session)) handles = std::move(closed.mapped().handles);
  }
  for (const std::string& handle : handles) Drop(handle);
}

absl::Status TensorStore::CheckSession(std::string_view session) const {
  const MutexLock lock(mutex_);
  return session.empty() || sessions_.contains(session) ? absl::OkStatus()
                                                        : MissingSession(session);
}

Allotment& TensorStore::SettleSession(std::string_view session, Allotment& allotment) {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return allotment;
  if (found->second.home == nullptr) found->second.home = &allotment;
  return *found->second.home;
}

absl::StatusOr<std::string> TensorStore::Add(Tensor tensor, std::string_view session,
                                             std::string_view name) {
  std::string handle = NewHandle();
  Tensor replaced;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(HasRoom(session, name));
  if (!name.empty()) replaced = std::exchange(names_[std::string(name)], tensor);
  Insert(handle,
         {.tensor = std::move(tensor), .session = std::string(session), .name = std::string(name)});
  return handle;
}

absl::Status TensorStore::CheckAdd(std::string_view session, std::string_view name) const {
  const MutexLock lock(mutex_);
  return HasRoom(session, name);
}

absl::StatusOr<Tensor> TensorStore::Find(std::string_view handle) const {
  const MutexLock lock(mutex_);
  const auto found = tensors_.find(handle);
  if (found == tensors_.end()) return Missing("tensor", handle, "was freed, or its session ended");
  return found->second.tensor;
}

absl::StatusOr<std::pair<std::string, Tensor>> TensorStore::Get(std::string_view name,
                                                                std::string_view session) {
  std::string handle = NewHandle();
  const MutexLock lock(mutex_);
  const auto found = names_.find(name);
  if (found == names_.end()) {
    return absl::NotFoundError(absl::StrFormat("the team has no tensor named \"%s\"", name));
  }
  RETURN_IF_ERROR(HasRoom(session, ""));
  Insert(handle, {.tensor = found->second, .session = std::string(session), .name = found->first});
  return std::pair(std::move(handle), found->second);
}

std::vector<std::pair<std::string, Tensor>> TensorStore::List(std::string_view after,
                                                              size_t most) const {
  std::vector<std::pair<std::string, Tensor>> named;
  const MutexLock lock(mutex_);
  for (auto next = names_.upper_bound(after); next != names_.end() && named.size() < most; ++next) {
    named.emplace_back(*next);
  }
  return named;
}

void TensorStore::Drop(std::string_view handle) {
  std::optional<Entry> dropped;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  dropped = Remove(handle);
}

std::optional<Tensor> TensorStore::Free(std::string_view handle) {
  const MutexLock lock(mutex_);
  std::optional<Entry> freed = Remove(handle);
  if (!freed) return std::nullopt;
  // Each put has storage of its own, so that tells one holder of a name from the next.
  const auto named = names_.find(freed->name);
  if (named != names_.end() && named->second.storage == freed->tensor.storage) names_.erase(named);
  return std::move(freed->tensor);
}

size_t TensorStore::handle_count() const {
  const MutexLock lock(mutex_);
  return tensors_.size();
}

size_t TensorStore::name_count() const {
  const MutexLock lock(mutex_);
  return names_.size();
}

absl::Status TensorStore::HasRoom(std::string_view session, std::string_view name) const {
  if (!is_open_) return absl::UnauthenticatedError("the team has been removed");
  if (!session.empty() && !sessions_.contains(session)) return MissingSession(session);
  if (name.size() > kMostNameBytes) {
    return Invalid("a name has %d bytes, and the limit is %d", name.size(), kMostNameBytes);
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return Invalid("the name \"%s\" has a control character", absl::Utf8SafeCEscape(name));
  }
  if (tensors_.size() >= kMostHandles) return LimitReached(kMostHandles, "tensors and views");
  if (!name.empty() && names_.size() >= kMostNames && !names_.contains(name)) {
    return LimitReached(kMostNames, "names");
  }
  return absl::OkStatus();
}

void TensorStore::Insert(const std::string& handle, Entry entry) {
  if (!entry.session.empty()) sessions_.at(entry.session).handles.insert(handle);
  tensors_.emplace(handle, std::move(entry));
}

std::optional<TensorStore::Entry> TensorStore::Remove(std::string_view handle) {
  auto removed = tensors_.extract(handle);
  if (!removed) return std::nullopt;
  const auto owner = sessions_.find(removed.mapped().session);
  if (owner != sessions_.end()) owner->second.handles.erase(handle);
  return std::move(removed.mapped());
}

std::string TensorStore::NewHandle() const {
  return absl::StrCat(incarnation_, "-", RandomDigits(kSecretDigits));
}

absl::Status TensorStore::Missing(std::string_view kind, std::string_view handle,
                                  std::string_view usual_fate) const {
  if (handle.size() != kIncarnationDigits + 1 + kSecretDigits ||
      handle[kIncarnationDigits] != '-') {
    return absl::NotFoundError(
        absl::StrFormat("the %s never existed: no server makes such a handle", kind));
  }
  const std::string_view fate = handle.starts_with(incarnation_)
                                    ? usual_fate
                                    : "was lost in a restart, or is another server's or team's";
  return absl::NotFoundError(absl::StrFormat("the %s \"%s\" %s", kind, handle, fate));
}

absl::Status TensorStore::MissingSession(std::string_view session) const {
  return Missing("session", session, "has ended");
}

NewHandles::~NewHandles() {
  for (const std::string& handle : handles_) store_.Drop(handle);
}

absl::StatusOr<std::string> NewHandles::Add(Tensor tensor) {
  ASSIGN_OR_RETURN(std::string handle, store_.Add(std::move(tensor), session_));
  return handles_.emplace_back(std::move(handle));
}

absl::Status NewHandles::Commit(StillWanted still_wanted) {
  if (handles_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(still_wanted());
  handles_.clear();
  return absl::OkStatus();
}

}  // namespace tilepool
