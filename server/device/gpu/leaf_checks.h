// Checks a GPU's fast leaves against the plain one.

#ifndef SERVER_DEVICE_GPU_LEAF_CHECKS_H_
#define SERVER_DEVICE_GPU_LEAF_CHECKS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/device/device.h"

namespace tilepool {

enum class Coverage : uint8_t { kEachLeaf, kEachType };

// Runs small, ragged matmuls and attention whose every sum is exact, so all leaves must give the
// host's values. The first check is of the plain leaf. Nothing else may be running on the device.
//
// A kernel that is wrong, faults, hangs, or cannot be planned or compiled, is a failed check. An
// error is for what says nothing of a leaf, such as cancellation or lack of memory.
absl::StatusOr<std::vector<LeafCheck>> CheckLeaves(Device& device, Coverage coverage,
                                                   absl::FunctionRef<absl::Status()> still_wanted);

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_LEAF_CHECKS_H_
