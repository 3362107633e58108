// A space, and the levels that cut it.

#ifndef CORE_SPACE_PARTITIONING_H_
#define CORE_SPACE_PARTITIONING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/space/level.h"
#include "core/space/space.h"

namespace tilepool {

// Always valid. Its space has the result's axes first, then the reduced ones.
class Partitioning {
 public:
  Partitioning() = default;

  // INVALID_ARGUMENT names the rule that `cuts` breaks.
  static absl::StatusOr<Partitioning> Make(Space space, int result_rank, Cuts cuts);

  [[nodiscard]] const Space& space() const { return space_; }
  [[nodiscard]] int result_rank() const { return result_rank_; }
  [[nodiscard]] const Cuts& cuts() const { return cuts_; }

  // The cubes level, or one that cuts nothing.
  [[nodiscard]] const Level& cubes() const;

  // The first edge that any level gives to the axis at `position`.
  [[nodiscard]] std::optional<int64_t> OutermostEdge(int position) const;

  // The innermost tile. An axis that no level cuts keeps its extent.
  [[nodiscard]] Shape Leaf() const;

  // The axes on which a tile may reach past the extent, and so needs a mask.
  [[nodiscard]] std::vector<Axis> OverhangingAxes() const;

  // A table with a column for each axis and a row for each level.
  [[nodiscard]] std::string ToString() const;

 private:
  [[nodiscard]] absl::Status Validate() const;
  [[nodiscard]] absl::Status ValidateAxes(const Level& level) const;

  Space space_;
  int result_rank_ = 0;
  Cuts cuts_;
};

}  // namespace tilepool

#endif  // CORE_SPACE_PARTITIONING_H_
