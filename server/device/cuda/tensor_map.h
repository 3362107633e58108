// Describes a tensor to TMA.

#ifndef SERVER_DEVICE_CUDA_TENSOR_MAP_H_
#define SERVER_DEVICE_CUDA_TENSOR_MAP_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/executable/gpu_launch.h"
#include "server/device/cuda/driver.h"

namespace tilepool {

// `slot_address` is that of the map's slot. The device's context must be current.
absl::Status EncodeTensorMap(const Driver& driver, const TensorMap& map, uint64_t slot_address,
                             CUtensorMap& encoded);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_TENSOR_MAP_H_
