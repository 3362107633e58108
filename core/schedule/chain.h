// Finds axes that lie end to end in every tensor, so that short rows still fill their lines.

#ifndef CORE_SCHEDULE_CHAIN_H_
#define CORE_SCHEDULE_CHAIN_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "core/schedule/schedule.h"

namespace tilepool {

// `axis`, then the axes that continue it, innermost first. Axis i continues j if the kernel uses
// them only in positions, and only as `i * size(j) + j`.
std::vector<int> FindChain(const Schedule& schedule, int axis);

// The longest end of `order` whose axes continue its last one in all that `roots` evaluate, and
// that steps can run together: all but its first are among `whole`. No roots stand for the store.
// A load that is `staged` is read from its stage, and so does not count.
AxisOrder FindRun(const Schedule& schedule, absl::Span<const NodeId> roots, const AxisOrder& order,
                  AxisSet whole, std::optional<NodeId> staged = std::nullopt);

// The same, in one position alone. It is empty if that is not contiguous along the last axis.
AxisOrder FindRunAt(const Schedule& schedule, NodeId position, const AxisOrder& order,
                    AxisSet whole);

// Whether loops in `order` take the load's elements one after another, for many pages.
bool IsSequential(const Schedule& schedule, NodeId load, const AxisOrder& order);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CHAIN_H_
