#include "core/ir/analysis/slides.h"

#include <vector>

#include "core/ir/analysis/flow.h"

namespace tilepool {

std::optional<int64_t> SlideOf(const Graph& graph, absl::Span<const NodeId> roots, int unit,
                               int other) {
  const std::vector<Flow> units = FlowsAlong(graph, unit);
  const std::vector<Flow> others = FlowsAlong(graph, other);
  const auto is_linear = [&](NodeId id) {
    return units[id].form != Flow::Form::kVaried && others[id].form != Flow::Form::kVaried;
  };
  std::optional<int64_t> multiple;
  for (const NodeId id : graph.Reach(roots, is_linear)) {
    const Flow& small = units[id];
    const Flow& large = others[id];
    if (!is_linear(id) || (small.IsUniform() && large.IsUniform())) continue;
    if (small.step == 0 || large.step == 0 || large.step % small.step != 0 ||
        small.step_is_dynamic != large.step_is_dynamic ||
        multiple.value_or(large.step / small.step) != large.step / small.step) {
      return std::nullopt;
    }
    multiple = large.step / small.step;
  }
  return multiple;
}

}  // namespace tilepool
