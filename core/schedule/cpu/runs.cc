#include "core/schedule/cpu/runs.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/ir/analysis/flow.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {

AxisSet DenseAxes(const Graph& graph, NodeId position, Dtype dtype, AxisSet whole) {
  // By step, with the static ones first. An axis that is cut ends the run, so it comes after its
  // equals.
  std::vector<std::tuple<bool, int64_t, bool, int>> ramps;
  for (const int axis : Members(graph[position].axes)) {
    const Flow flow = FlowsAlong(graph, axis)[position];
    if (flow.form == Flow::Form::kRamp && (flow.step > 0 || flow.step_is_dynamic))
      ramps.emplace_back(flow.step_is_dynamic, flow.step, !Has(whole, axis), axis);
  }
  std::ranges::sort(ramps);

  AxisSet dense = 0;
  double span = 0;
  for (const auto& [is_dynamic, step, is_cut, axis] : ramps) {
    if (step < 1 || (is_dynamic && dense == 0)) break;
    if (static_cast<double>(step) > span + (double{kCacheLineBits} / BitsOf(dtype))) break;
    dense |= Only(axis);
    if (is_cut) break;
    span += static_cast<double>(step) * static_cast<double>(graph.axes()[axis].extent - 1);
  }
  return dense;
}

}  // namespace tilepool
