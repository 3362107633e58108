// The partitionings that are worth trying next, in a search for a faster one.

#ifndef CORE_SCHEDULE_NEIGHBOURS_H_
#define CORE_SCHEDULE_NEIGHBOURS_H_

#include <vector>

#include "core/schedule/schedule.h"
#include "core/schedule/target.h"

namespace tilepool {

// Valid partitionings that are one move from the kernel's own: an edge or a split doubled or
// halved, a block reshaped, or another number of stages, tile order or leaf. Those that tend to
// matter most come first. The target may still refuse some.
std::vector<Cuts> NeighboursOf(const Schedule& schedule, const Target& target);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_NEIGHBOURS_H_
