// One team's resident tensors, by handle and by name, and the sessions that own the handles.

#ifndef SERVER_POOL_TENSOR_STORE_H_
#define SERVER_POOL_TENSOR_STORE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/pool/mutex.h"
#include "server/pool/tensor.h"

namespace tilepool {

// Thread-safe. A handle or session is the store's incarnation followed by 128 random bits, so it
// cannot be guessed and never recurs. An empty session is none: its handles stay until freed.
//
// A name keeps its tensor alive as a handle does, but belongs to no session.
class TensorStore {
 public:
  // Views and empty tensors take none of a device's memory, so they need limits of their own.
  static constexpr size_t kMostHandles = size_t{1} << 18;
  static constexpr size_t kMostNames = size_t{1} << 16;
  static constexpr size_t kMostNameBytes = 256;

  TensorStore();

  // A store starts open. Closing it frees every tensor, and it takes none until it is opened.
  void Open();
  void Close();

  std::string OpenSession();
  // Drops its handles.
  void CloseSession(std::string_view session);
  [[nodiscard]] absl::Status CheckSession(std::string_view session) const;
  // The session's device, which becomes `allotment` if it has none yet.
  Allotment& SettleSession(std::string_view session, Allotment& allotment);

  // Gives a new handle. A `name` then leads to this tensor, in place of any other.
  absl::StatusOr<std::string> Add(Tensor tensor, std::string_view session,
                                  std::string_view name = "");
  // Fails as Add would now, so that an upload can be refused before it starts.
  [[nodiscard]] absl::Status CheckAdd(std::string_view session, std::string_view name) const;

  [[nodiscard]] absl::StatusOr<Tensor> Find(std::string_view handle) const;
  // The named tensor, and a new handle to it.
  absl::StatusOr<std::pair<std::string, Tensor>> Get(std::string_view name,
                                                     std::string_view session);
  // Up to `most` named tensors, in order, from the first name after `after`.
  [[nodiscard]] std::vector<std::pair<std::string, Tensor>> List(std::string_view after,
                                                                 size_t most) const;

  // Both remove a handle, and ignore an unknown one. Whoever has found the tensor keeps its bytes.
  // Free also removes the name that the handle was made with, unless that now leads elsewhere.
  void Drop(std::string_view handle);
  std::optional<Tensor> Free(std::string_view handle);

  [[nodiscard]] size_t handle_count() const;
  [[nodiscard]] size_t name_count() const;

 private:
  struct Entry {
    Tensor tensor;
    std::string session;
    std::string name;
  };

  struct Session {
    absl::flat_hash_set<std::string> handles;
    Allotment* home = nullptr;
  };

  [[nodiscard]] absl::Status HasRoom(std::string_view session, std::string_view name) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Insert(const std::string& handle, Entry entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Entry> Remove(std::string_view handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  [[nodiscard]] std::string NewHandle() const;
  [[nodiscard]] absl::Status Missing(std::string_view kind, std::string_view handle,
                                     std::string_view usual_fate) const;
  [[nodiscard]] absl::Status MissingSession(std::string_view session) const;

  const std::string incarnation_;

  mutable Mutex mutex_;
  bool is_open_ ABSL_GUARDED_BY(mutex_) = true;
  absl::flat_hash_map<std::string, Entry> tensors_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Tensor, std::less<>> names_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Session> sessions_ ABSL_GUARDED_BY(mutex_);
};

// The handles that one request makes. Unless they reach its client, nobody could ever free them,
// so they are dropped with this object if it is not committed.
class NewHandles {
 public:
  // Both arguments must outlive it.
  NewHandles(TensorStore& store, std::string_view session) : store_(store), session_(session) {}
  NewHandles(const NewHandles&) = delete;
  NewHandles& operator=(const NewHandles&) = delete;
  ~NewHandles();

  absl::StatusOr<std::string> Add(Tensor tensor);

  // The request's last step.
  absl::Status Commit(StillWanted still_wanted);

 private:
  TensorStore& store_;
  std::string_view session_;
  std::vector<std::string> handles_;
};

}  // namespace tilepool

#endif  // SERVER_POOL_TENSOR_STORE_H_
