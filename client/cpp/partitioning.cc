#include "client/cpp/partitioning.h"

#include <cstdint>
#include <string>
#include <utility>

namespace tilepool::client {
namespace {

template <typename Field, typename Value>
Level With(Level level, Field Level::* field, Value value) {
  level.*field = value;
  return level;
}

}  // namespace

Level Level::Across(std::string axis, int64_t cubes) const {
  Level level = *this;
  level.across.emplace_back(std::move(axis), cubes);
  return level;
}

Level Level::Reversed(std::string axis) const {
  Level level = *this;
  level.reversed.push_back(std::move(axis));
  return level;
}

Level Level::SharedBy(int64_t cubes) const { return With(*this, &Level::shared_by, cubes); }
Level Level::Swizzled(int64_t width) const { return With(*this, &Level::swizzle, width); }
Level Level::Stages(int64_t count) const { return With(*this, &Level::stages, count); }
Level Level::DeliveredBy(Delivery kind) const { return With(*this, &Level::delivery, kind); }
Level Level::FilledBy(int64_t planes) const { return With(*this, &Level::fillers, planes); }

Level Cubes(AxisSizes edges) { return {.takers = Takers::kCubes, .edges = std::move(edges)}; }
Level Walk(AxisSizes edges) { return {.takers = Takers::kWalk, .edges = std::move(edges)}; }
Level Planes(AxisSizes edges) { return {.takers = Takers::kPlanes, .edges = std::move(edges)}; }
Level Units(AxisSizes edges) { return {.takers = Takers::kUnits, .edges = std::move(edges)}; }

}  // namespace tilepool::client
