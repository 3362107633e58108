// A GPU's memory, which its worker holds.

#ifndef SERVER_DEVICE_GPU_GPU_MEMORY_H_
#define SERVER_DEVICE_GPU_GPU_MEMORY_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/device/device.h"
#include "server/device/gpu/worker.h"

namespace tilepool {

// Its address is its id, and it is lost when the worker ends.
absl::StatusOr<std::unique_ptr<Memory>> AllocateOn(std::shared_ptr<Worker> worker, int64_t bytes);

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_GPU_MEMORY_H_
