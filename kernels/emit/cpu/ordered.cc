#include "kernels/emit/cpu/ordered.h"

#include "absl/strings/str_format.h"
#include "core/schedule/cost.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {
namespace {

constexpr int kBytesAlongLines = 2048;
constexpr int kBytesAcrossLines = 512;

// A processor's own prefetcher stops at the end of each page.
void AddFetchAhead(const CpuSchedule& schedule, const Target& target, PlanWriter& plan) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  LineWriter writer(schedule, schedule.line_axis, target.lanes);
  for (const NodeId id : graph.Reach(kernel.TermRoots())) {
    const Node& load = graph[id];
    if (!load.IsLoad() || !writer.IsContiguous(load.operands[0]) ||
        graph.TypicalVolume(load.axes) * BitsOf(load.dtype) / 8 <=
            static_cast<double>(target.stage_cache_bytes))
      continue;
    const int ahead =
        schedule.line_axis >= kernel.result_rank ? kBytesAlongLines : kBytesAcrossLines;
    AddPrefetch("Prefetch", absl::StrFormat("%s + %d", DefineAddress(load, writer), ahead),
                load.dtype, writer);
  }
  plan.AddFunction("void Fetch(const auto& at, AllLanes lanes = {})", writer);
}

PlanWriter StartPlan(const CpuSchedule& schedule) {
  PlanWriter plan;
  AddNest(schedule, plan);
  plan.AddConstant("kLineAxis", schedule.line_axis);
  return plan;
}

}  // namespace

std::string EmitScan(const CpuSchedule& schedule, const Scanning& loop, const Target& target) {
  PlanWriter plan = StartPlan(schedule);
  plan.AddConstant("kScanAxis", schedule.kernel->result_rank);
  plan.AddConstant("kLines", loop.lines);
  plan.AddScan(std::get<Scan>(schedule.kernel->family),
               LineWriter(schedule, schedule.line_axis, target.lanes));
  AddFetchAhead(schedule, target, plan);
  AddWrite(schedule, {schedule.line_axis}, target.lanes, plan);
  return FrameSource(schedule, target.lanes, plan, "scan", "Scan");
}

std::string EmitOrder(const CpuSchedule& schedule, const Target& target) {
  const auto& [ranking, kept] = std::get<Order>(schedule.kernel->family);
  PlanWriter plan = StartPlan(schedule);
  plan.AddList("kRows", Members(schedule.kernel->result_axes() & ~ranking.axes()));
  plan.AddRanking(ranking);
  plan.AddTerm(kTermSignature, {ranking.key, ranking.tag}, ranking.type(), kept,
               LineWriter(schedule, schedule.line_axis, target.lanes));
  AddFetchAhead(schedule, target, plan);
  AddWrite(schedule, {ranking.rank_axis}, target.lanes, plan);
  return FrameSource(schedule, target.lanes, plan, "order", "Order");
}

std::string EmitTally(const CpuSchedule& schedule, const Target& target) {
  const auto& tally = std::get<Tally>(schedule.kernel->family);
  PlanWriter plan = StartPlan(schedule);
  plan.AddList("kRows", Members(schedule.kernel->result_axes() & ~Only(tally.bin_axis)));
  plan.AddTally(schedule.graph, tally,
                [&](int axis) { return LineWriter(schedule, axis, target.lanes); });
  AddFetchAhead(schedule, target, plan);
  AddWrite(schedule, {tally.start ? tally.term_axis : tally.bin_axis}, target.lanes, plan);
  return FrameSource(schedule, target.lanes, plan, "tally", tally.start ? "Place" : "Tally");
}

}  // namespace tilepool
