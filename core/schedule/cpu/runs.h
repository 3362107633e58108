// Finds how a step's part of a tensor lies in memory, so that it can be fetched ahead.

#ifndef CORE_SCHEDULE_CPU_RUNS_H_
#define CORE_SCHEDULE_CPU_RUNS_H_

#include "core/ir/graph.h"

namespace tilepool {

// The axes along which a step's elements at `position` make one run, with no gap above a cache
// line. They may overlap, as windows do. Steps cover the axes `whole`.
AxisSet DenseAxes(const Graph& graph, NodeId position, Dtype dtype, AxisSet whole);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_RUNS_H_
