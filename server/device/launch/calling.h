// What goes into a kernel and what comes back, on any device.

#ifndef SERVER_DEVICE_LAUNCH_CALLING_H_
#define SERVER_DEVICE_LAUNCH_CALLING_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/executable/executable.h"
#include "kernels/tile/step.h"
#include "server/device/device.h"

namespace tilepool {

using Arguments = absl::InlinedVector<tile::Argument, 16>;

Arguments ArgumentsOf(const Invocation& invocation, const Bindings& bindings, int64_t block_start);

// OUT_OF_RANGE, for a kernel that reported `fault`.
absl::Status ExplainFault(const Invocation& invocation, int fault);

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_CALLING_H_
