// Moves an expression from one axis to another.

#ifndef CORE_PLAN_RENAME_H_
#define CORE_PLAN_RENAME_H_

#include "core/formula/graph.h"

namespace tilepool {

// `root` with the axis `to` wherever it has `from`, in reductions too. None of its nodes may have
// both.
NodeId RenameAxis(Graph& graph, NodeId root, int from, int to);

}  // namespace tilepool

#endif  // CORE_PLAN_RENAME_H_
