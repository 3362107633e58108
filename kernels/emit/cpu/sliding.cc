#include "kernels/emit/cpu/sliding.h"

#include "absl/strings/str_format.h"
#include "core/schedule/chain.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {

std::string EmitSliding(const CpuSchedule& schedule, const Sliding& sliding, int lanes) {
  const Reduction& reduction = *schedule.kernel->reduction();
  const Graph& graph = schedule.graph;
  PlanWriter plan;
  AddNest(schedule, plan);
  plan.AddList("kReduced", schedule.reduced);
  plan.AddType("Monoid", MonoidName(schedule, reduction));
  plan.AddList("kTile", sliding.tile);
  plan.AddConstant("kBlockAxis", sliding.block_axis);
  plan.AddConstant("kBlock", sliding.block);
  plan.AddConstant("kGroupAxis", sliding.group_axis);
  plan.AddConstant("kLineAxis", schedule.line_axis);
  plan.AddConstant("kPatchBytes", schedule.stage_bytes);
  std::string_view name = "Image";
  for (const Sliding::Patch& patch : sliding.patches) {
    PlanWriter layout;
    layout.AddList("kAxes", patch.axes);
    layout.AddList("kDimensions", patch.dimensions);
    layout.AddList("kSteps", patch.steps);
    layout.AddConstant("kStart", patch.start);
    plan.AddStruct(name, layout);

    LineWriter writer(schedule, LineOf(patch.axes), lanes);
    writer.Define({patch.operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(patch.operand, reduction.type)));
    plan.AddFunction(
        absl::StrFormat("Line<%v> Operand(%s, const auto& at, auto lanes)", reduction.type, name),
        writer);

    LineWriter fetcher(schedule, -1, lanes);
    for (const NodeId id : graph.Reach({patch.operand})) {
      const Node& load = graph[id];
      if (load.IsLoad() && Has(load.axes, sliding.block_axis) && !graph[load.operands[0]].reads)
        fetcher.AddStatement(absl::StrFormat("PrefetchFar(%s);", DefineAddress(load, fetcher)));
    }
    plan.AddFunction(absl::StrFormat("void Fetch(%s, const auto& at)", name), fetcher);
    name = "Weights";
  }
  AxisSet covered = schedule.whole;
  for (const int axis : schedule.results) {
    if (sliding.tile[axis] < graph.axes()[axis].extent) covered &= ~Only(axis);
  }
  if (sliding.group_axis >= 0) covered |= Only(sliding.group_axis);
  plan.AddList("kWriteRun", FindRun(schedule, {}, schedule.results, covered));
  AddWrite(schedule, schedule.results, lanes, plan);
  return FrameSource(schedule, lanes, plan, "window", "Slide");
}

}  // namespace tilepool
