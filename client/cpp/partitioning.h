// Spaces and partitionings. These only describe: the server decides whether one is valid.

#ifndef CLIENT_CPP_PARTITIONING_H_
#define CLIENT_CPP_PARTITIONING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tilepool::client {

// Extents, edges or counts, by axis: {{"m", 128}, {"n", 64}}.
using AxisSizes = std::vector<std::pair<std::string, int64_t>>;

struct Space {
  AxisSizes extents;
  // The axes whose extents are arguments, and not compiled in. When unset, an axis starts static,
  // and turns dynamic once the formula comes with another extent for it.
  std::optional<std::vector<std::string>> dynamic;

  bool operator==(const Space&) const = default;
};

// The values of these three are those of tilepool.v1.
enum class Takers : uint8_t { kCubes = 1, kWalk, kPlanes, kUnits };
enum class Delivery : uint8_t { kAuto, kSync, kAsync, kTma };
enum class Leaf : uint8_t { kAuto, kFma, kMma, kWgmma };

// One cut of a space: Cubes({{"m", 128}}).Across("k", 4). Each option returns a new level.
struct Level {
  // Options of cubes.
  [[nodiscard]] Level Across(std::string axis, int64_t cubes) const;  // Split-K.
  [[nodiscard]] Level SharedBy(int64_t cubes) const;                  // Stream-K.
  [[nodiscard]] Level Swizzled(int64_t width) const;
  [[nodiscard]] Level Reversed(std::string axis) const;
  // Options of a walk.
  [[nodiscard]] Level Stages(int64_t count) const;
  [[nodiscard]] Level DeliveredBy(Delivery kind) const;
  [[nodiscard]] Level FilledBy(int64_t planes) const;

  bool operator==(const Level&) const = default;

  Takers takers = Takers::kCubes;
  AxisSizes edges;
  AxisSizes across;
  std::optional<int64_t> shared_by;
  std::optional<int64_t> swizzle;
  std::vector<std::string> reversed;
  std::optional<int64_t> stages;
  Delivery delivery = Delivery::kAuto;
  std::optional<int64_t> fillers;
};

Level Cubes(AxisSizes edges);   // For independent workers.
Level Walk(AxisSizes edges);    // For each worker, in turn.
Level Planes(AxisSizes edges);  // For a cube's planes.
Level Units(AxisSizes edges);   // For a plane's units.

// With no level, one cube of one unit.
struct Partitioning {
  std::vector<Level> levels;    // Outermost first: cubes? walk* planes? walk* units?
  std::optional<int64_t> grid;  // How many cubes take the tiles. When unset, each has its own.
  Leaf leaf = Leaf::kAuto;

  bool operator==(const Partitioning&) const = default;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_PARTITIONING_H_
