// Finds the pairs of axes that an expression reads only through one index, as in `x[2 * p + r]`.

#ifndef CORE_IR_ANALYSIS_SLIDES_H_
#define CORE_IR_ANALYSIS_SLIDES_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/ir/graph.h"

namespace tilepool {

// The number m, if `roots` depend on the two axes only through `unit + m * other`, and do so. A
// point on `other` is then the same as m points on `unit`, even past the end of that axis.
std::optional<int64_t> SlideOf(const Graph& graph, absl::Span<const NodeId> roots, int unit,
                               int other);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_SLIDES_H_
