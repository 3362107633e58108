// Resident tensors by handle, and the sessions that own them.

#ifndef SERVER_POOL_TENSOR_STORE_H_
#define SERVER_POOL_TENSOR_STORE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/pool/mutex.h"
#include "server/pool/tensor.h"

namespace tilepool {

// Thread-safe. A handle or session is the store's incarnation followed by 128 random bits, so it
// cannot be guessed and never recurs. An empty session is none: its tensors stay until freed.
class TensorStore {
 public:
  // Views and empty tensors take none of a device's memory, so they need a limit of their own.
  static constexpr size_t kMostHandles = size_t{1} << 20;

  TensorStore();

  std::string OpenSession();
  // Frees its tensors.
  void CloseSession(std::string_view session);
  [[nodiscard]] absl::Status CheckSession(std::string_view session) const;
  // The session's device, which becomes `device` if it has none yet.
  PooledDevice& SettleSession(std::string_view session, PooledDevice& device);

  absl::StatusOr<std::string> Add(Tensor tensor, std::string_view session);
  [[nodiscard]] absl::StatusOr<Tensor> Find(std::string_view handle) const;
  // Whoever has found the tensor keeps its bytes. An unknown handle is ignored.
  void Free(std::string_view handle);

 private:
  struct Entry {
    Tensor tensor;
    std::string session;
  };

  struct Session {
    absl::flat_hash_set<std::string> handles;
    PooledDevice* home = nullptr;
  };

  [[nodiscard]] std::string NewName() const;
  [[nodiscard]] absl::Status Missing(std::string_view kind, std::string_view name,
                                     std::string_view usual_fate) const;
  [[nodiscard]] absl::Status MissingSession(std::string_view session) const;

  const std::string incarnation_;

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> tensors_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Session> sessions_ ABSL_GUARDED_BY(mutex_);
};

// The handles that one request makes. Unless they reach its client, nobody could ever free them,
// so they are freed with this object if it is not committed.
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
