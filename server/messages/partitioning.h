// Partitionings and their axes, to and from the API's messages.

#ifndef SERVER_MESSAGES_PARTITIONING_H_
#define SERVER_MESSAGES_PARTITIONING_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/space/level.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

std::vector<AxisSize> DecodeSizes(const google::protobuf::RepeatedPtrField<v1::AxisSize>& messages);
std::vector<Axis> DecodeAxes(const google::protobuf::RepeatedPtrField<std::string>& names);
// It checks the enums alone. The planner checks the rest.
absl::StatusOr<Cuts> DecodeCuts(const v1::Partitioning& partitioning);

void EncodeSize(const Axis& axis, int64_t size, v1::AxisSize& message);
void EncodeCuts(const Cuts& cuts, v1::Partitioning& message);

}  // namespace tilepool

#endif  // SERVER_MESSAGES_PARTITIONING_H_
