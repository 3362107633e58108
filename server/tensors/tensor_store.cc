#include "server/tensors/tensor_store.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr size_t kIncarnationDigits = 16;
constexpr size_t kSecretDigits = 32;
constexpr size_t kVersionDigits = 16;
constexpr size_t kUnnamedHandleSize = kIncarnationDigits + 1 + kSecretDigits;

std::string RandomDigits(size_t count) {
  std::string bytes(count / 2, '\0');
  PCHECK(getentropy(bytes.data(), bytes.size()) == 0);
  return absl::BytesToHexString(bytes);
}

// Empty for a handle that came with no name.
std::string_view VersionIn(std::string_view handle) {
  return handle.substr(std::min(handle.size(), kUnnamedHandleSize));
}

absl::Status LimitReached(size_t limit, std::string_view what) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("the team has reached its limit of %d %s", limit, what));
}

}  // namespace

absl::Status TensorStore::Abandoned() {
  return absl::CancelledError("the client has abandoned the request");
}

TensorStore::TensorStore(std::string team)
    : team_(std::move(team)), incarnation_(RandomDigits(kIncarnationDigits)) {}

void TensorStore::Open() {
  const MutexLock lock(mutex_);
  is_open_ = true;
}

void TensorStore::Close() {
  const MutexLock lock(mutex_);
  is_open_ = false;
  tensors_.clear();
  versions_.clear();
  names_.clear();
  sessions_.clear();
}

std::string TensorStore::OpenSession(std::string_view resumed) {
  std::string session = NewHandle();
  {
    const MutexLock lock(mutex_);
    if (sessions_.contains(resumed)) session = resumed;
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
  return session.empty() || sessions_.contains(session) ? absl::OkStatus()
                                                        : MissingSession(session);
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
  absl::flat_hash_map<const Storage*, int64_t> uses;
  const auto count = [&](const Tensor& tensor) {
    const std::shared_ptr<Storage>& storage = tensor.storage;
    if (storage && &storage->allotment == &allotment &&
        ++uses[storage.get()] == storage.use_count())
      bytes += storage->reservation.amount();
  };
  for (const auto& [request, handle] : found->second.handles()) {
    const Entry& entry = tensors_.at(handle);
    count(entry.tensor);
    if (entry.function) std::ranges::for_each(entry.function->arrays, count);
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

absl::StatusOr<std::string> TensorStore::Add(Tensor tensor, std::string_view session,
                                             std::string_view name, RequestNumber request) {
  const std::string version = name.empty() ? "" : RandomDigits(kVersionDigits);
  std::string handle = NewHandle() + version;
  Named replaced;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(HasRoom(session, name, request));
  if (!name.empty()) {
    const auto named = names_.try_emplace(std::string(name)).first;
    replaced = std::exchange(named->second, {.tensor = tensor, .version = version});
    versions_.erase(replaced.version);
    versions_.emplace(version, named);
  }
  Insert(handle,
         {.tensor = std::move(tensor), .session = std::string(session), .request = request});
  return handle;
}

absl::Status TensorStore::CheckAdd(std::string_view session, std::string_view name) const {
  const MutexLock lock(mutex_);
  return HasRoom(session, name, /*request=*/0);
}

absl::StatusOr<Tensor> TensorStore::Find(std::string_view handle) const {
  const MutexLock lock(mutex_);
  if (const auto found = tensors_.find(handle);
      found != tensors_.end() && !found->second.function) {
    return found->second.tensor;
  }
  if (const auto named = versions_.find(VersionIn(handle)); named != versions_.end()) {
    return named->second->second.tensor;
  }
  return Missing("tensor", handle, "was freed, or its session was closed or lost");
}

absl::StatusOr<std::string> TensorStore::Add(std::shared_ptr<const Function> function,
                                             std::string_view session, RequestNumber request) {
  std::string handle = NewHandle();
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(HasRoom(session, "", request));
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

absl::StatusOr<std::pair<std::string, Tensor>> TensorStore::Get(std::string_view name,
                                                                std::string_view session,
                                                                RequestNumber request) {
  std::string handle = NewHandle();
  const MutexLock lock(mutex_);
  const auto found = names_.find(name);
  if (found == names_.end()) {
    return absl::NotFoundError(absl::StrFormat("the team has no tensor named \"%s\"", name));
  }
  RETURN_IF_ERROR(HasRoom(session, "", request));
  const auto& [tensor, version] = found->second;
  handle += version;
  Insert(handle, {.tensor = tensor, .session = std::string(session), .request = request});
  return std::pair(std::move(handle), tensor);
}

std::vector<std::pair<std::string, Tensor>> TensorStore::List(std::string_view after,
                                                              size_t most) const {
  std::vector<std::pair<std::string, Tensor>> named;
  const MutexLock lock(mutex_);
  for (auto next = names_.upper_bound(after); next != names_.end() && named.size() < most; ++next) {
    named.emplace_back(next->first, next->second.tensor);
  }
  return named;
}

void TensorStore::Drop(std::string_view handle) {
  std::optional<Entry> dropped;  // Its memory is released once the lock is.
  const MutexLock lock(mutex_);
  dropped = Remove(handle);
}

std::optional<Tensor> TensorStore::Free(std::string_view handle) {
  std::optional<Entry> freed;  // A function's memory is released once the lock is.
  const MutexLock lock(mutex_);
  freed = Remove(handle);
  if (const auto named = versions_.extract(VersionIn(handle))) {
    return std::move(names_.extract(named.mapped()).mapped().tensor);
  }
  return freed && !freed->function ? std::optional(std::move(freed->tensor)) : std::nullopt;
}

size_t TensorStore::handle_count() const {
  const MutexLock lock(mutex_);
  return tensors_.size();
}

size_t TensorStore::name_count() const {
  const MutexLock lock(mutex_);
  return names_.size();
}

absl::Status TensorStore::HasRoom(std::string_view session, std::string_view name,
                                  RequestNumber request) const {
  if (!is_open_) return absl::UnauthenticatedError("the team has been removed");
  if (!session.empty()) {
    const auto owner = sessions_.find(session);
    if (owner == sessions_.end()) return MissingSession(session);
    if (owner->second.HasAbandoned(request)) return Abandoned();
  }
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
  if (!entry.session.empty()) sessions_.at(entry.session).handles().emplace(entry.request, handle);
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
