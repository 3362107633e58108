// The cuts that suit a kernel on a target, before they meet those that a request states.

#ifndef CORE_SCHEDULE_CPU_PREFERENCE_H_
#define CORE_SCHEDULE_CPU_PREFERENCE_H_

#include <cstdint>
#include <vector>

#include "core/schedule/cpu/schedule.h"
#include "core/schedule/stated.h"

namespace tilepool {

// One for each of a kernel's axes. An edge that is not below the extent cuts nothing.
using Edges = std::vector<int64_t>;

struct Preference {
  Edges cube;
  std::vector<Edges> walks;  // Outermost first. No step may be larger than the last.
  Edges units;               // 0 where the register block cannot be told as an edge.
  Edges granule;             // Edges had best be multiples of these.
  int64_t splits = 1;        // How many cubes should share each tile's walk.
  Leaf leaf = Leaf::kFma;
};

// The kernel's extents, with 0 as 1.
Edges ExtentsOf(const Kernel& kernel);

// The number of points in a box, on the axes `order`.
double VolumeOf(const Edges& edges, const AxisOrder& order);

// The size, of at most `most`, that cuts `count` into the fewest and most even pieces.
int EvenPiece(double count, int most);

// Grows `edges` on the axes of `order`, innermost first and each to a multiple of itself, until
// they span about `budget` points, and no more unless they did already. An axis is cut evenly.
void Grow(Edges& edges, const Edges& extents, const AxisOrder& order, double budget);

// Grows `edges` so that they cut the axes of `order` into about `pieces` boxes of at most `most`.
void GrowToPieces(Edges& edges, const Edges& extents, const AxisOrder& order, double pieces,
                  double most);

// Gives `preferred` one walk of `step`, and cubes that share out the schedule's cost. If the tiles
// are too few for the workers, it splits their walks.
void ShareOut(const CpuSchedule& schedule, const Edges& step, int workers, Preference& preferred);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_PREFERENCE_H_
