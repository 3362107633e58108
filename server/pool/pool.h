// All that a server's requests share: the devices, and the tensors that live on them.

#ifndef SERVER_POOL_POOL_H_
#define SERVER_POOL_POOL_H_

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/pool/lock_table.h"
#include "server/pool/pooled_device.h"
#include "server/pool/still_wanted.h"
#include "server/pool/tensor.h"
#include "server/pool/tensor_store.h"
#include "server/pool/transfer.h"

namespace tilepool {

// Thread-safe. It must outlive its tensors and jobs.
class Pool {
 public:
  // There must be at least one device.
  explicit Pool(std::vector<std::unique_ptr<PooledDevice>> devices);

  [[nodiscard]] const std::vector<std::unique_ptr<PooledDevice>>& devices() const {
    return devices_;
  }
  TensorStore& tensors() { return tensors_; }
  LockTable& storage_locks() { return storage_locks_; }

  absl::StatusOr<PooledDevice*> Find(std::string_view name);

  // The choices for a request that names no device. They take the CPU only if there is no GPU. The
  // first is for one that leaves nothing behind. The second is for new tensors, and is the same for
  // as long as their session lasts, so that they can be used together.
  PooledDevice& LeastBusy();
  PooledDevice& HomeOf(std::string_view session);

  // Reads a resident tensor, which no request writes until the last chunk has been taken.
  absl::Status Read(const Tensor& tensor, ChunkSink sink, StillWanted still_wanted);

  // A new tensor with the elements of a resident one, dense unless there are `tiles`.
  absl::StatusOr<Tensor> Copy(const Tensor& source, PooledDevice& device, std::vector<Sizes> tiles,
                              StillWanted still_wanted);

 private:
  const std::vector<std::unique_ptr<PooledDevice>> devices_;
  std::vector<PooledDevice*> choices_;
  LockTable storage_locks_;
  TensorStore tensors_;
};

}  // namespace tilepool

#endif  // SERVER_POOL_POOL_H_
