#include "server/messages/partitioning.h"

#include "core/status.h"
#include "server/messages/enums.h"

namespace tilepool {
namespace {

using ::google::protobuf::RepeatedPtrField;

absl::StatusOr<Level> DecodeLevel(const v1::Level& message) {
  Level level{.edges = DecodeSizes(message.edges()),
              .across = DecodeSizes(message.across()),
              .reversed = DecodeAxes(message.reversed())};
  ASSIGN_OR_RETURN(level.takers, kTakers.Decode(message.takers()));
  ASSIGN_OR_RETURN(level.delivery, kDeliveries.Decode(message.delivery()));
  if (message.has_shared_by()) level.shared_by = message.shared_by();
  if (message.has_swizzle()) level.swizzle = message.swizzle();
  if (message.has_stages()) level.stages = message.stages();
  if (message.has_fillers()) level.fillers = message.fillers();
  return level;
}

void EncodeLevel(const Level& level, v1::Level& message) {
  message.set_takers(kTakers.Encode(level.takers));
  for (const auto& [axis, edge] : level.edges) EncodeSize(axis, edge, *message.add_edges());
  for (const auto& [axis, count] : level.across) EncodeSize(axis, count, *message.add_across());
  if (level.shared_by) message.set_shared_by(*level.shared_by);
  if (level.swizzle) message.set_swizzle(*level.swizzle);
  for (const Axis& axis : level.reversed) message.add_reversed(axis.name());
  if (level.stages) message.set_stages(*level.stages);
  message.set_delivery(kDeliveries.Encode(level.delivery));
  if (level.fillers) message.set_fillers(*level.fillers);
}

}  // namespace

std::vector<AxisSize> DecodeSizes(const RepeatedPtrField<v1::AxisSize>& messages) {
  std::vector<AxisSize> sizes;
  for (const v1::AxisSize& message : messages) {
    sizes.push_back({.axis = Axis(message.axis()), .size = message.size()});
  }
  return sizes;
}

std::vector<Axis> DecodeAxes(const RepeatedPtrField<std::string>& names) {
  return {names.begin(), names.end()};
}

absl::StatusOr<Cuts> DecodeCuts(const v1::Partitioning& partitioning) {
  Cuts cuts;
  for (const v1::Level& level : partitioning.levels()) {
    ASSIGN_OR_RETURN(cuts.levels.emplace_back(), DecodeLevel(level));
  }
  if (partitioning.has_grid()) cuts.grid = partitioning.grid();
  ASSIGN_OR_RETURN(cuts.leaf, kLeaves.Decode(partitioning.leaf()));
  return cuts;
}

void EncodeSize(const Axis& axis, int64_t size, v1::AxisSize& message) {
  message.set_axis(axis.name());
  message.set_size(size);
}

void EncodeCuts(const Cuts& cuts, v1::Partitioning& message) {
  for (const Level& level : cuts.levels) EncodeLevel(level, *message.add_levels());
  if (cuts.grid) message.set_grid(*cuts.grid);
  message.set_leaf(kLeaves.Encode(cuts.leaf));
}

}  // namespace tilepool
