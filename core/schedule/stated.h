// Reads the levels that a request states, for any target.

#ifndef CORE_SCHEDULE_STATED_H_
#define CORE_SCHEDULE_STATED_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/space/partitioning.h"

namespace tilepool {

// By axis, with 0 for none.
using OptionalEdges = std::vector<int64_t>;

// However many walks are stated, a cube goes through its share in blocks of the innermost.
struct Stated {
  static Stated From(const Partitioning& given, bool uncut);

  bool anything = false;  // Whether there is a level, or the request is for none.
  bool uncut = false;
  bool splits = false;  // Whether cubes share the walk of a tile.
  OptionalEdges outermost;
  OptionalEdges box;  // The innermost edges above the planes.
  OptionalEdges planes;
  OptionalEdges innermost;  // Above the units.
  OptionalEdges units;
  bool has_planes = false;
  bool has_units = false;

  Leaf leaf = Leaf::kAuto;
  std::optional<int64_t> stages;
  Delivery delivery = Delivery::kAuto;
  std::optional<int64_t> fillers;

  [[nodiscard]] bool NeedsTensorCores() const { return leaf == Leaf::kMma || leaf == Leaf::kWgmma; }
};

// Adds a level with `edges` below `levels`, if it has an edge, and all of them divide those above.
void AddInnerLevel(Takers takers, const OptionalEdges& edges, const Space& space,
                   std::vector<Level>& levels);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_STATED_H_
