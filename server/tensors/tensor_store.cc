#include "server/tensors/tensor_store.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/tensors/random_digits.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr size_t kIncarnationDigits = 16;
constexpr size_t kSecretDigits = 32;
constexpr size_t kVersionDigits = FileName::kVersionDigits;
constexpr size_t kUnnamedHandleSize = kIncarnationDigits + 1 + kSecretDigits;

// Empty for a handle that came with no name.
std::string_view VersionIn(std::string_view handle) {
  return handle.substr(std::min(handle.size(), kUnnamedHandleSize));
}

}  // namespace

absl::Status TensorStore::Abandoned() {
  return absl::CancelledError("the client has abandoned the request");
}

TensorStore::TensorStore(Names& names, std::string team)
    : names_(names),
      team_(std::move(team)),
      lease_mark_(KeyOf(team_).substr(0, kVersionDigits)),
      incarnation_(RandomDigits(kIncarnationDigits)) {}

void TensorStore::Open() {
  const MutexLock lock(mutex_);
  is_open_ = true;
}

void TensorStore::Close() {
  const MutexLock lock(mutex_);
  is_open_ = false;
  tensors_.clear();
  sessions_.clear();
}

std::string TensorStore::OpenSession(std::string_view resumed, bool is_leased) {
  std::string session = NewHandle() + (is_leased ? lease_mark_ : "");
  {
    const MutexLock lock(mutex_);
    if (sessions_.contains(resumed) || CanAdopt(resumed)) session = resumed;
    sessions_[session].Hold();
  }
  if (const std::optional<LostSession> surplus = FindSurplusSession()) {
    EndLostSession(*surplus, "the team has too many sessions");
  }
  return session;
}

void TensorStore::ReleaseSession(std::string_view session) {
  const MutexLock lock(mutex_);
  if (const auto found = sessions_.find(session); found != sessions_.end()) found->second.Release();
}

void TensorStore::CloseSession(std::string_view session) {
  Session::Handles handles;
  {
    const MutexLock lock(mutex_);
    if (auto closed = sessions_.extract(session)) handles = std::move(closed.mapped().handles());
  }
  for (const auto& [request, handle] : handles) Drop(handle);
}

absl::Status TensorStore::CheckSession(std::string_view session) const {
  const MutexLock lock(mutex_);
  const bool is_known = session.empty() || sessions_.contains(session) || CanAdopt(session);
  return is_known ? absl::OkStatus() : MissingSession(session);
}

Allotment& TensorStore::SettleSession(std::string_view session, Allotment& allotment) {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(session);
  return found == sessions_.end() ? allotment : found->second.Settle(allotment);
}

std::vector<TensorStore::LostSession> TensorStore::LostSessions() const {
  std::vector<LostSession> lost;
  {
    const MutexLock lock(mutex_);
    for (const auto& [id, session] : sessions_) {
      if (const auto since = session.lost_since()) lost.push_back({.id = id, .since = *since});
    }
  }
  std::ranges::sort(lost, {}, &LostSession::since);
  return lost;
}

int64_t TensorStore::BytesHeldOnlyBy(std::string_view session, const Allotment& allotment) const {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return 0;
  int64_t bytes = 0;
  absl::flat_hash_map<const void*, int64_t> uses;
  const auto count = [&](const void* owner, int64_t owners, const Storage* storage) {
    if (storage != nullptr && &storage->allotment == &allotment && ++uses[owner] == owners)
      bytes += storage->reservation.amount();
  };
  for (const auto& [request, handle] : found->second.handles()) {
    const auto& [tensor, its_session, its_request, function] = tensors_.at(handle);
    const int64_t owners = tensor.owner_count();
    count(tensor.owner(), owners, tensor.storage().get());
    for (const Tensor& array : function ? function->arrays : absl::Span<const Tensor>())
      count(array.storage.get(), array.storage.use_count(), array.storage.get());
  }
  return bytes;
}

void TensorStore::EndLostSession(const LostSession& lost, std::string_view cause) {
  Session::Handles handles;
  {
    const MutexLock lock(mutex_);
    const auto found = sessions_.find(lost.id);
    if (found == sessions_.end() || found->second.lost_since() != lost.since) return;
    handles = std::move(sessions_.extract(found).mapped().handles());
  }
  if (handles.empty()) return;
  const std::chrono::duration<double> absence = Session::Clock::now() - lost.since;
  spdlog::info("a session of team {} was lost {:.0f} s ago, and its {} tensors are freed: {}",
               team_, absence.count(), handles.size(), cause);
  for (const auto& [request, handle] : handles) Drop(handle);
}

void TensorStore::Watch(std::string_view session, RequestNumber request,
                        std::atomic<bool>& is_abandoned) {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(session);
  if (found != sessions_.end()) found->second.Watch(request, is_abandoned);
}

void TensorStore::Unwatch(std::string_view session, const std::atomic<bool>& is_abandoned) {
  const MutexLock lock(mutex_);
  const auto found = sessions_.find(session);
  if (found != sessions_.end()) found->second.Unwatch(is_abandoned);
}

void TensorStore::Abandon(std::string_view session, RequestNumber request) {
  std::vector<std::string> handles;
  {
    const MutexLock lock(mutex_);
    const auto found = sessions_.find(session);
    if (found != sessions_.end()) handles = found->second.Abandon(request);
  }
  for (const std::string& handle : handles) Drop(handle);
}

absl::StatusOr<std::string> TensorStore::Add(Resident tensor, std::string_view session,
                                             std::string_view version, RequestNumber request) {
  std::string handle = absl::StrCat(NewHandle(), version);
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(HasRoom(session, request));
  Insert(handle,
         {.tensor = std::move(tensor), .session = std::string(session), .request = request});
  return handle;
}

absl::Status TensorStore::CheckAdd(std::string_view session) const {
  const MutexLock lock(mutex_);
  return HasRoom(session, /*request=*/0);
}

absl::StatusOr<Resident> TensorStore::Find(std::string_view handle) const {
  {
    const MutexLock lock(mutex_);
    const auto found = tensors_.find(handle);
    if (found != tensors_.end() && !found->second.function) return found->second.tensor;
  }
  ASSIGN_OR_RETURN(Names::Named named, names_.FindVersion(VersionIn(handle)));
  if (named) return Resident(std::move(named));
  return Missing("tensor", handle, "was freed, or its session was closed or lost");
}

absl::StatusOr<Tensor> TensorStore::Load(std::string_view handle, StillWanted still_wanted) const {
  ASSIGN_OR_RETURN(const Resident tensor, Find(handle));
  return tensor.Load(still_wanted);
}

absl::StatusOr<std::string> TensorStore::Add(std::shared_ptr<const Function> function,
                                             std::string_view session, RequestNumber request) {
  std::string handle = NewHandle();
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(HasRoom(session, request));
  Insert(handle,
         {.session = std::string(session), .request = request, .function = std::move(function)});
  return handle;
}

absl::StatusOr<std::shared_ptr<const Function>> TensorStore::FindFunction(
    std::string_view handle) const {
  const MutexLock lock(mutex_);
  const auto found = tensors_.find(handle);
  if (found != tensors_.end() && found->second.function) return found->second.function;
  return Missing("function", handle, "was freed, or its session was closed or lost");
}

void TensorStore::Drop(std::string_view handle) {
  std::optional<Entry> dropped;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  dropped = Remove(handle);
}

absl::StatusOr<std::shared_ptr<Storage>> TensorStore::Free(std::string_view handle) {
  const absl::StatusOr<Resident> freed = Find(handle);
  RETURN_IF_ERROR(names_.RemoveVersion(VersionIn(handle)));
  Drop(handle);
  return freed.ok() ? freed->storage() : nullptr;
}

size_t TensorStore::handle_count() const {
  const MutexLock lock(mutex_);
  return tensors_.size();
}

bool TensorStore::CanAdopt(std::string_view session) const {
  return VersionIn(session) == lease_mark_ && !session.starts_with(incarnation_) &&
         sessions_.size() < kMostSessions;
}

absl::Status TensorStore::HasRoom(std::string_view session, RequestNumber request) const {
  if (!is_open_) return absl::UnauthenticatedError("the team has been removed");
  if (!session.empty()) {
    const auto owner = sessions_.find(session);
    if (owner == sessions_.end() && !CanAdopt(session)) return MissingSession(session);
    if (owner != sessions_.end() && owner->second.HasAbandoned(request)) return Abandoned();
  }
  if (tensors_.size() < kMostHandles) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the team has reached its limit of %d tensors and views", kMostHandles));
}

void TensorStore::Insert(const std::string& handle, Entry entry) {
  if (!entry.session.empty()) sessions_[entry.session].handles().emplace(entry.request, handle);
  tensors_.emplace(handle, std::move(entry));
}

std::optional<TensorStore::Entry> TensorStore::Remove(std::string_view handle) {
  auto removed = tensors_.extract(handle);
  if (!removed) return std::nullopt;
  Entry& entry = removed.mapped();
  const auto owner = sessions_.find(entry.session);
  if (owner != sessions_.end()) owner->second.handles().erase({entry.request, removed.key()});
  return std::move(entry);
}

std::optional<TensorStore::LostSession> TensorStore::FindSurplusSession() const {
  const MutexLock lock(mutex_);
  if (sessions_.size() <= kMostSessions) return std::nullopt;
  std::optional<LostSession> surplus;
  for (const auto& [id, session] : sessions_) {
    const std::optional<Session::Clock::time_point> since = session.lost_since();
    if (!since) continue;
    if (session.handles().empty()) return LostSession{.id = id, .since = *since};
    if (!surplus || *since < surplus->since) surplus = {.id = id, .since = *since};
  }
  return surplus;
}

std::string TensorStore::NewHandle() const {
  return absl::StrCat(incarnation_, "-", RandomDigits(kSecretDigits));
}

absl::Status TensorStore::Missing(std::string_view kind, std::string_view handle,
                                  std::string_view usual_fate) const {
  const bool has_our_size =
      handle.size() == kUnnamedHandleSize || handle.size() == kUnnamedHandleSize + kVersionDigits;
  if (!has_our_size || handle[kIncarnationDigits] != '-') {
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

}  // namespace tilepool
