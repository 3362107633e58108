#include "server/pool/tensor_store.h"

#include <unistd.h>

#include <utility>

#include "absl/log/check.h"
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

}  // namespace

TensorStore::TensorStore() : incarnation_(RandomDigits(kIncarnationDigits)) {}

std::string TensorStore::OpenSession() {
  std::string session = NewName();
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
  for (const std::string& handle : handles) Free(handle);
}

absl::Status TensorStore::CheckSession(std::string_view session) const {
  const MutexLock lock(mutex_);
  return session.empty() || sessions_.contains(session) ? absl::OkStatus()
                                                        : MissingSession(session);
}

PooledDevice& TensorStore::SettleSession(std::string_view session, PooledDevice& device) {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return device;
  if (found->second.home == nullptr) found->second.home = &device;
  return *found->second.home;
}

absl::StatusOr<std::string> TensorStore::Add(Tensor tensor, std::string_view session) {
  std::string handle = NewName();
  const MutexLock lock(mutex_);
  if (tensors_.size() >= kMostHandles) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("the server has reached its limit of %d tensors and views", kMostHandles));
  }
  if (!session.empty()) {
    const auto owner = sessions_.find(session);
    if (owner == sessions_.end()) return MissingSession(session);
    owner->second.handles.insert(handle);
  }
  tensors_.emplace(handle, Entry{.tensor = std::move(tensor), .session = std::string(session)});
  return handle;
}

absl::StatusOr<Tensor> TensorStore::Find(std::string_view handle) const {
  const MutexLock lock(mutex_);
  const auto found = tensors_.find(handle);
  if (found == tensors_.end()) return Missing("tensor", handle, "was freed");
  return found->second.tensor;
}

void TensorStore::Free(std::string_view handle) {
  Tensor freed;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  auto entry = tensors_.extract(handle);
  if (!entry) return;
  freed = std::move(entry.mapped().tensor);
  const auto owner = sessions_.find(entry.mapped().session);
  if (owner != sessions_.end()) owner->second.handles.erase(handle);
}

std::string TensorStore::NewName() const {
  return absl::StrCat(incarnation_, "-", RandomDigits(kSecretDigits));
}

absl::Status TensorStore::Missing(std::string_view kind, std::string_view name,
                                  std::string_view usual_fate) const {
  std::string_view fate = usual_fate;
  if (name.size() != kIncarnationDigits + 1 + kSecretDigits || name[kIncarnationDigits] != '-') {
    fate = "never existed: no server makes such a handle";
  } else if (!name.starts_with(incarnation_)) {
    fate = "was lost in a restart, or belongs to another server";
  }
  return absl::NotFoundError(absl::StrFormat("the %s \"%.64s\" %s", kind, name, fate));
}

absl::Status TensorStore::MissingSession(std::string_view session) const {
  return Missing("session", session, "has ended");
}

NewHandles::~NewHandles() {
  for (const std::string& handle : handles_) store_.Free(handle);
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
