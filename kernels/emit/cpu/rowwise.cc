#include "kernels/emit/cpu/rowwise.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/emit/cpu/frame.h"
#include "kernels/emit/writers/sweep_writer.h"

namespace tilepool {
namespace {

constexpr double kLeastAheadBytes = 2048;

// A row's first sweep has too little arithmetic to hide memory behind, so the longest phase of an
// earlier row asks for it. That row may be the last, so a position must not take a read to find.
void AddFetch(const CpuSchedule& schedule, const Target& target, PlanWriter& plan) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  LineWriter writer(schedule, schedule.line_axis, target.lanes);
  if (schedule.line_axis >= kernel.result_rank && kernel.result_rank > 0) {
    const int next = schedule.results.back();
    std::vector<NodeId> loads = graph.Reach(schedule.Roots());
    std::erase_if(loads, [&](NodeId id) {
      const Node& node = graph[id];
      return !node.IsLoad() || !Has(node.axes, next) || graph[node.operands[0]].reads ||
             graph.TypicalVolume(node.axes) * BitsOf(node.dtype) / 8 <=
                 static_cast<double>(target.stage_cache_bytes);
    });
    const double row_bytes = 4 * std::max(graph.TypicalVolume(kernel.reduced_axes()), 1.0);
    writer.AddStatement(
        absl::StrFormat("at[%d] += %.0f;", next, std::ceil(kLeastAheadBytes / row_bytes)));
    AxisOrder loops = schedule.results;
    loops.insert(loops.end(), schedule.reduced.begin(), schedule.reduced.end());
    AddPrefetches(schedule, loads, loops, writer);
  }
  plan.AddFunction("void Fetch(auto at)", writer);
}

}  // namespace

std::string EmitRowwise(const CpuSchedule& schedule, const Sweeping& sweeping,
                        const Target& target) {
  PlanWriter plan;
  AddNest(schedule, plan);
  plan.AddList("kReduced", schedule.reduced);
  plan.AddConstant("kLines", sweeping.lines);
  SweepWriter sweeps(schedule, std::get<Rowwise>(schedule.kernel->family), sweeping.held,
                     schedule.line_axis,
                     [&](int axis) { return LineWriter(schedule, axis, target.lanes); });
  sweeps.AddTo(plan, ", bool streams", ", streams");
  plan.AddConstant("kFetcher", sweeps.LongestPhase());
  AddFetch(schedule, target, plan);
  return FrameSource(schedule, target.lanes, plan, "rowwise", "Rowwise");
}

}  // namespace tilepool
