// What a GPU is and can do.

#ifndef SERVER_DEVICE_CUDA_CARD_H_
#define SERVER_DEVICE_CUDA_CARD_H_

#include "absl/status/statusor.h"
#include "server/device/cuda/driver.h"
#include "server/device/link/questions.h"

namespace tilepool {

// Fails, saying why, for one that tilepool cannot use.
absl::StatusOr<Card> DescribeCard(const Driver& driver, CUdevice device);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CARD_H_
