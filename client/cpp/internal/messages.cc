#include "client/cpp/internal/messages.h"

#include <cstdint>
#include <vector>

namespace tilepool::client::internal {
namespace {

using google::protobuf::RepeatedPtrField;

RepeatedPtrField<v1::AxisSize> ToMessage(const AxisSizes& sizes) {
  RepeatedPtrField<v1::AxisSize> messages;
  for (const auto& [axis, size] : sizes) {
    v1::AxisSize& message = *messages.Add();
    message.set_axis(axis);
    message.set_size(size);
  }
  return messages;
}

v1::Level ToMessage(const Level& level) {
  v1::Level message;
  message.set_takers(static_cast<v1::Takers>(level.takers));
  *message.mutable_edges() = ToMessage(level.edges);
  *message.mutable_across() = ToMessage(level.across);
  if (level.shared_by) message.set_shared_by(*level.shared_by);
  if (level.swizzle) message.set_swizzle(*level.swizzle);
  message.mutable_reversed()->Assign(level.reversed.begin(), level.reversed.end());
  if (level.stages) message.set_stages(*level.stages);
  message.set_delivery(static_cast<v1::Delivery>(level.delivery));
  if (level.fillers) message.set_fillers(*level.fillers);
  return message;
}

AxisSizes FromMessage(const RepeatedPtrField<v1::AxisSize>& messages) {
  AxisSizes sizes;
  for (const v1::AxisSize& message : messages) sizes.emplace_back(message.axis(), message.size());
  return sizes;
}

Space FromMessage(const v1::Space& message) {
  Space space = {.extents = FromMessage(message.extents())};
  space.dynamic.emplace(message.dynamic().names().begin(), message.dynamic().names().end());
  return space;
}

Level FromMessage(const v1::Level& message) {
  Level level = {.takers = static_cast<Takers>(message.takers()),
                 .edges = FromMessage(message.edges()),
                 .across = FromMessage(message.across()),
                 .reversed = {message.reversed().begin(), message.reversed().end()},
                 .delivery = static_cast<Delivery>(message.delivery())};
  if (message.has_shared_by()) level.shared_by = message.shared_by();
  if (message.has_swizzle()) level.swizzle = message.swizzle();
  if (message.has_stages()) level.stages = message.stages();
  if (message.has_fillers()) level.fillers = message.fillers();
  return level;
}

Partitioning FromMessage(const v1::Partitioning& message) {
  Partitioning partitioning = {.leaf = static_cast<Leaf>(message.leaf())};
  for (const v1::Level& level : message.levels()) partitioning.levels.push_back(FromMessage(level));
  if (message.has_grid()) partitioning.grid = message.grid();
  return partitioning;
}

}  // namespace

v1::Space ToMessage(const Space& space) {
  v1::Space message;
  *message.mutable_extents() = ToMessage(space.extents);
  if (space.dynamic) {
    message.mutable_dynamic()->mutable_names()->Assign(space.dynamic->begin(),
                                                       space.dynamic->end());
  }
  return message;
}

v1::Partitioning ToMessage(const Partitioning& partitioning) {
  v1::Partitioning message;
  for (const Level& level : partitioning.levels) *message.add_levels() = ToMessage(level);
  if (partitioning.grid) message.set_grid(*partitioning.grid);
  message.set_leaf(static_cast<v1::Leaf>(partitioning.leaf));
  return message;
}

RepeatedPtrField<v1::Tile> ToMessage(const Tiles& tiles) {
  RepeatedPtrField<v1::Tile> messages;
  for (const std::vector<int64_t>& edges : tiles) {
    messages.Add()->mutable_edges()->Assign(edges.begin(), edges.end());
  }
  return messages;
}

Plan FromMessage(const v1::Plan& message) {
  Plan plan = {.device = message.device(),
               .workspace_bytes = message.workspace_bytes(),
               .omitted_kernels = message.omitted_kernels()};
  for (const v1::Kernel& kernel : message.kernels()) {
    plan.kernels.push_back({.result = kernel.result(),
                            .family = kernel.family(),
                            .space = FromMessage(kernel.space()),
                            .partitioning = FromMessage(kernel.partitioning()),
                            .grid = kernel.grid(),
                            .leaf = static_cast<Leaf>(kernel.leaf()),
                            .source = kernel.source(),
                            .lines = {kernel.lines().begin(), kernel.lines().end()},
                            .bytes = kernel.bytes(),
                            .operations = kernel.operations(),
                            .notes = {kernel.notes().begin(), kernel.notes().end()}});
    if (kernel.has_seconds()) plan.kernels.back().seconds = kernel.seconds();
  }
  return plan;
}

}  // namespace tilepool::client::internal
