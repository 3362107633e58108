// Turns a reduction's `where=` into a shorter walk.

#ifndef CORE_SCHEDULE_BOUNDS_H_
#define CORE_SCHEDULE_BOUNDS_H_

#include <optional>

#include "core/schedule/schedule.h"

namespace tilepool {

// The bounds that conditions such as `j <= i` or `start[b] <= t` put on one of the axes `reduced`,
// from those that read no axis outside `known`. The bounds may lie outside the axis, and terms
// within them still need `kept`.
std::optional<WalkBounds> FindBounds(Graph& graph, NodeId kept, AxisSet reduced, AxisSet known);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_BOUNDS_H_
