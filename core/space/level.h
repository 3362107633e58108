// One cut of a space, and a request's description of several.

#ifndef CORE_SPACE_LEVEL_H_
#define CORE_SPACE_LEVEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "core/space/shape.h"

namespace tilepool {

enum class Takers : uint8_t { kCubes, kWalk, kPlanes, kUnits };
enum class Delivery : uint8_t { kAuto, kSync, kAsync, kTma };
enum class Leaf : uint8_t { kAuto, kFma, kMma, kWgmma };

std::string_view NameOf(Takers takers);
std::string_view NameOf(Leaf leaf);

// Who takes a level's tiles, and their edges. Axes with no edge pass down whole.
struct Level {
  Takers takers = Takers::kCubes;
  std::vector<AxisSize> edges;

  // Options of cubes.
  std::vector<AxisSize> across;
  std::optional<int64_t> shared_by;
  std::optional<int64_t> swizzle;
  std::vector<Axis> reversed;

  // Options of a walk.
  std::optional<int64_t> stages;
  Delivery delivery = Delivery::kAuto;
  std::optional<int64_t> fillers;

  // Checks the rules that need neither a space nor the other levels.
  [[nodiscard]] absl::Status Validate() const;

  // As the clients write it: "walk(k=64).stages(3)".
  [[nodiscard]] std::string ToString() const;

  bool operator==(const Level&) const = default;
};

// A partitioning without its space: what a request states, and what a plan reports.
struct Cuts {
  std::vector<Level> levels;
  std::optional<int64_t> grid;
  Leaf leaf = Leaf::kAuto;

  bool operator==(const Cuts&) const = default;
};

}  // namespace tilepool

#endif  // CORE_SPACE_LEVEL_H_
