// What goes into a kernel and what comes back, on any device.

#ifndef SERVER_DEVICE_LAUNCH_CALLING_H_
#define SERVER_DEVICE_LAUNCH_CALLING_H_

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/tile/step.h"
#include "server/device/device.h"

namespace tilepool {

using Arguments = absl::InlinedVector<tile::Argument, 16>;

// The addresses of the kernel's slots, then the values of `parameters`, which are its Parameters().
Arguments ArgumentsOf(const Plan& plan, const Kernel& kernel, absl::Span<const NodeId> parameters,
                      const Bindings& bindings);

// OUT_OF_RANGE, for a kernel that reported `fault`.
absl::Status ExplainFault(const Plan& plan, const Kernel& kernel, int fault);

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_CALLING_H_
