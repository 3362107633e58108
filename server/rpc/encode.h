// From the model to the API's messages.

#ifndef SERVER_RPC_ENCODE_H_
#define SERVER_RPC_ENCODE_H_

#include <cstdint>
#include <string_view>

#include "core/plan/plan.h"
#include "core/space/level.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "server/device/device.h"
#include "server/tensors/resident.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

// gRPC's default limit on a message that is received.
inline constexpr int64_t kMostMessageBytes = int64_t{4} << 20;

// Leaves the array's data as it is.
void EncodeType(Dtype dtype, const Sizes& shape, v1::Array& array);

void EncodeTensor(const Resident& tensor, std::string_view handle, v1::Tensor& message);

// Has the kernels, and then their sources, in order and for as long as one message has room.
// `seconds` is by dispatch, or empty.
void EncodePlan(const Plan& plan, const Device& device, v1::Plan& message,
                absl::Span<const double> seconds = {});

}  // namespace tilepool

#endif  // SERVER_RPC_ENCODE_H_
