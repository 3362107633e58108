// From the API's messages to the model. These check only what the model cannot express.

#ifndef SERVER_RPC_DECODE_H_
#define SERVER_RPC_DECODE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/ir/inputs.h"
#include "core/space/level.h"
#include "core/tensor/layout.h"
#include "server/execution/computation.h"
#include "server/tensors/tensor.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

inline constexpr int kMostInputs = 65536;

std::vector<Sizes> DecodeTiles(const google::protobuf::RepeatedPtrField<v1::Tile>& tiles);

// The type of a new tensor that is to hold `array`.
absl::StatusOr<TensorType> DecodeType(const v1::Array& array, std::vector<Sizes> tiles = {});

absl::StatusOr<ViewDescription> DecodeView(const v1::ViewRequest& request);

// The result points into `message`.
absl::StatusOr<Computation> DecodeComputation(const v1::Computation& message);
// The same for a run, which may be of one of the functions in `store`.
absl::StatusOr<Computation> DecodeCall(const v1::Computation& message, const TensorStore& store);

}  // namespace tilepool

#endif  // SERVER_RPC_DECODE_H_
