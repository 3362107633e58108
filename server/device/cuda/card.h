// What a GPU is and can do.

#ifndef SERVER_DEVICE_CUDA_CARD_H_
#define SERVER_DEVICE_CUDA_CARD_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/schedule/target.h"
#include "server/device/cuda/driver.h"

namespace tilepool {

struct Card {
  CUdevice device = 0;
  std::string name;  // Such as "cuda:0".
  std::string description;
  Gpu gpu;
};

// Fails, saying why, for one that tilepool cannot use.
absl::StatusOr<Card> DescribeCard(const Driver& driver, int ordinal);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CARD_H_
