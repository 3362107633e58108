// Finds axes that lie end to end in every tensor, so that short rows still fill their lines.

#ifndef CORE_PLAN_CHAIN_H_
#define CORE_PLAN_CHAIN_H_

#include <vector>

#include "absl/types/span.h"
#include "core/plan/kernel.h"

namespace tilepool {

// `axis`, then the axes that continue it, innermost first. Axis i continues j if the kernel uses
// them only in positions, and only as `i * size(j) + j`.
std::vector<int> FindChain(const Kernel& kernel, int axis);

// The longest end of `order` whose axes continue its last one in all that `roots` evaluate, and
// that steps can run together: all but its first are among `whole`. No roots stand for the store.
AxisOrder FindRun(const Kernel& kernel, absl::Span<const NodeId> roots, const AxisOrder& order,
                  AxisSet whole);

// The same, in one position alone. It is empty if that is not contiguous along the last axis.
AxisOrder FindRunAt(const Kernel& kernel, NodeId position, const AxisOrder& order, AxisSet whole);

// Whether loops in `order` take the load's elements one after another, for many pages.
bool IsSequential(const Kernel& kernel, NodeId load, const AxisOrder& order);

}  // namespace tilepool

#endif  // CORE_PLAN_CHAIN_H_
