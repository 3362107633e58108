// Memory that the host's own cores compute on.

#ifndef SERVER_DEVICE_HOST_HOST_ALLOCATOR_H_
#define SERVER_DEVICE_HOST_HOST_ALLOCATOR_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/device/device.h"
#include "server/device/host/block_pool.h"

namespace tilepool {

// Thread-safe. It must outlive its memory.
class HostAllocator {
 public:
  // The memory's address is a pointer. It may hold the bytes of an earlier allocation.
  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes);

 private:
  BlockPool large_blocks_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_HOST_HOST_ALLOCATOR_H_
