// Moves an expression from one axis to another.

#ifndef CORE_IR_RENAME_H_
#define CORE_IR_RENAME_H_

#include "core/ir/graph.h"

namespace tilepool {

// `root` with the axis `to` wherever it has `from`, in reductions too. None of its nodes may have
// both.
NodeId RenameAxis(Graph& graph, NodeId root, int from, int to);

}  // namespace tilepool

#endif  // CORE_IR_RENAME_H_
