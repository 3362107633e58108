// One team's handles to resident tensors, and the sessions that own them.

#ifndef SERVER_TENSORS_TENSOR_STORE_H_
#define SERVER_TENSORS_TENSOR_STORE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/resources/mutex.h"
#include "server/tensors/function.h"
#include "server/tensors/names.h"
#include "server/tensors/resident.h"
#include "server/tensors/session.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Thread-safe. A handle or session is the store's incarnation followed by 128 random bits, so it
// cannot be guessed and never recurs. An empty session is none: its handles stay until freed.
//
// A named tensor's handles end in its version. So they lead to the tensor even after their session
// or a restart, for as long as it has the name.
//
// A leased session ends in a mark of its team. If it was opened on another server, or before a
// restart, this store adopts it, empty. So a request that moves to another replica is served there.
class TensorStore {
 public:
  // Views and empty tensors take none of a device's memory, so they need limits of their own.
  static constexpr size_t kMostHandles = size_t{1} << 18;
  // Lost ones included, of which one ends to make room for a new session.
  static constexpr size_t kMostSessions = 8192;

  struct LostSession {
    std::string id;
    Session::Clock::time_point since;
  };

  // The error of a request that its client has abandoned.
  static absl::Status Abandoned();

  // `names` must outlive it.
  explicit TensorStore(Names& names, std::string team = "");

  // A store starts open. Closing it drops every handle, and it makes none until it is opened.
  void Open();
  void Close();

  // Holds the session `resumed` or, if there is no such session, a new one. Returns which.
  std::string OpenSession(std::string_view resumed = "", bool is_leased = false);
  // Undoes one OpenSession. A session that nothing holds is lost, but keeps its handles.
  void ReleaseSession(std::string_view session);
  // Drops its handles.
  void CloseSession(std::string_view session);
  [[nodiscard]] absl::Status CheckSession(std::string_view session) const;
  // The session's device, which becomes `allotment` if it has none yet.
  Allotment& SettleSession(std::string_view session, Allotment& allotment);

  // The longest lost first.
  [[nodiscard]] std::vector<LostSession> LostSessions() const;
  // What closing the session would release.
  [[nodiscard]] int64_t BytesHeldOnlyBy(std::string_view session, const Allotment& allotment) const;
  // Closes it and logs the cause, unless it has been resumed meanwhile.
  void EndLostSession(const LostSession& lost, std::string_view cause);

  // As Session's, and they ignore an unknown session. Abandon drops the request's handles.
  void Watch(std::string_view session, RequestNumber request, std::atomic<bool>& is_abandoned);
  void Unwatch(std::string_view session, const std::atomic<bool>& is_abandoned);
  void Abandon(std::string_view session, RequestNumber request);

  // Gives a new handle. `version` is that of the named tensor, if the handle is to come with its
  // name.
  absl::StatusOr<std::string> Add(Resident tensor, std::string_view session,
                                  std::string_view version = "", RequestNumber request = 0);
  // Fails as Add would now, so that an upload can be refused before it starts.
  [[nodiscard]] absl::Status CheckAdd(std::string_view session) const;

  [[nodiscard]] absl::StatusOr<Resident> Find(std::string_view handle) const;
  // Find, and then Resident::Load.
  [[nodiscard]] absl::StatusOr<Tensor> Load(std::string_view handle,
                                            StillWanted still_wanted) const;

  // A function's handle is owned, limited and dropped as a tensor's is.
  absl::StatusOr<std::string> Add(std::shared_ptr<const Function> function,
                                  std::string_view session, RequestNumber request);
  [[nodiscard]] absl::StatusOr<std::shared_ptr<const Function>> FindFunction(
      std::string_view handle) const;

  // Both remove a handle, and ignore an unknown one. Whoever has found the tensor keeps its bytes.
  // Free also removes the name that the handle was made with, unless that now leads elsewhere.
  void Drop(std::string_view handle);
  // Free returns the tensor's storage, if that is on a device.
  absl::StatusOr<std::shared_ptr<Storage>> Free(std::string_view handle);

  [[nodiscard]] size_t handle_count() const;

 private:
  struct Entry {
    Resident tensor;
    std::string session;
    RequestNumber request;
    std::shared_ptr<const Function> function;  // If it is set, there is no tensor.
  };

  [[nodiscard]] bool CanAdopt(std::string_view session) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  [[nodiscard]] absl::Status HasRoom(std::string_view session, RequestNumber request) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Insert(const std::string& handle, Entry entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Entry> Remove(std::string_view handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The lost session to end when there are too many: one with no handle, or else the longest lost.
  [[nodiscard]] std::optional<LostSession> FindSurplusSession() const;

  [[nodiscard]] std::string NewHandle() const;
  [[nodiscard]] absl::Status Missing(std::string_view kind, std::string_view handle,
                                     std::string_view usual_fate) const;
  [[nodiscard]] absl::Status MissingSession(std::string_view session) const;

  Names& names_;
  const std::string team_;
  const std::string lease_mark_;
  const std::string incarnation_;

  mutable Mutex mutex_;
  bool is_open_ ABSL_GUARDED_BY(mutex_) = true;
  absl::flat_hash_map<std::string, Entry> tensors_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Session> sessions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_TENSOR_STORE_H_
