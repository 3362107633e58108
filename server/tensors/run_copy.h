// Copies a run of elements between a device's memory and packed bytes on the host, bit for bit.

#ifndef SERVER_TENSORS_RUN_COPY_H_
#define SERVER_TENSORS_RUN_COPY_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "server/device/device.h"
#include "server/tensors/runs.h"

namespace tilepool {

// Elements that are further apart than this are copied one by one, and others with their gaps.
inline constexpr int64_t kWidestGapBytes = 256;

// In both, an element has `bits`, and on the host the run starts at element `index` of `packed`.
// Neighbours that share a byte with the run keep their values.

absl::Status ReadRun(const Memory& memory, int bits, Run run, std::byte* packed, int64_t index);

// It may rewrite the bytes between the run's elements, so nothing else may be using the memory.
absl::Status WriteRun(Memory& memory, int bits, Run run, const std::byte* packed, int64_t index);

}  // namespace tilepool

#endif  // SERVER_TENSORS_RUN_COPY_H_
