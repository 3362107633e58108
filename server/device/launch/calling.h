// What goes into a kernel and what comes back, on any device.

#ifndef SERVER_DEVICE_LAUNCH_CALLING_H_
#define SERVER_DEVICE_LAUNCH_CALLING_H_

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "kernels/tile/step.h"
#include "server/device/device.h"

namespace tilepool {

using Arguments = absl::InlinedVector<tile::Argument, 16>;

// Where a dispatch's arguments come from: the addresses of its slots, then its schedule's
// `parameters`. It holds all that a launch needs of the plan, which a model's weights will have
// pushed out of the caches.
class Sources {
 public:
  Sources(const Plan& plan, const Dispatch& dispatch, absl::Span<const NodeId> parameters);

  [[nodiscard]] Arguments In(const Bindings& bindings, int64_t block_start) const;

 private:
  enum class Base : uint8_t { kNothing, kWorkspace, kTensor, kScalar, kBlockStart };
  struct Source {
    Base base;
    Kind kind = Kind::kInteger;  // That a scalar is passed as.
    int index = 0;               // Of the tensor or the input.
    int64_t offset = 0;          // Of a scalar, its use.
  };

  absl::InlinedVector<Source, 6> sources_;
};

// OUT_OF_RANGE, for a kernel that reported `fault`.
absl::Status ExplainFault(const Plan& plan, const Dispatch& dispatch, int fault);

}  // namespace tilepool

#endif  // SERVER_DEVICE_LAUNCH_CALLING_H_
