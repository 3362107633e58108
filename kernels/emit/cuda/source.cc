#include "kernels/emit/cuda/source.h"

#include <algorithm>
#include <vector>

#include "kernels/emit/cuda/frame.h"
#include "kernels/emit/cuda/staged.h"
#include "kernels/emit/writers/plan_writer.h"
#include "kernels/emit/writers/sweep_writer.h"

namespace tilepool {
namespace {

void AddUnits(const GpuInPlace& loop, PlanWriter& plan) {
  plan.AddConstant("kCrossAxis", loop.cross_axis);
  plan.AddList("kThreadBits", loop.thread_bits);
  plan.AddList("kRepeats", loop.repeats);
}

void AddTerm(const GpuSchedule& schedule, const GpuNest& nest, const Reduction& reduction,
             PlanWriter& plan) {
  const Graph& graph = schedule.graph;
  const std::vector<NodeId> terms = reduction.Terms();
  const bool multiplies = reduction.IsFloatSum() && std::ranges::all_of(terms, [&](NodeId id) {
                            return graph[id].op == Op::kMultiply;
                          });
  LineWriter writer(schedule, nest.in_place().line_axis, nest.lanes);
  std::vector<std::string> lines;
  for (const NodeId id : terms) {
    if (const Operands& factors = graph[id].operands; multiplies) {
      writer.Define({factors[0], factors[1], reduction.kept});
      lines.push_back(absl::StrFormat("Factors<%v>{%s, %s}", reduction.type,
                                      writer.Line(factors[0]), writer.Line(factors[1])));
    } else {
      writer.Define({id, reduction.kept});
      lines.push_back(writer.Line(id, reduction.type));
    }
  }
  writer.AddStatement(absl::StrFormat("return Keep(%s, %s);", TermsOf(lines),
                                      writer.Lanes("lanes", reduction.kept)));
  plan.AddFunction(kTermSignature, writer);
}

// For a scan, an order or a tally.
std::string FinishOrdered(const GpuSchedule& schedule, PlanWriter& plan) {
  const Kernel& kernel = *schedule.kernel;
  const GpuNest& nest = schedule.nest;
  const GpuInPlace& loop = nest.in_place();
  const auto new_writer = [&](int axis) { return LineWriter(schedule, axis, nest.lanes); };
  if (const auto* scan = kernel.As<Scan>()) {
    plan.AddConstant("kRevisits", true);
    plan.AddScan(*scan, new_writer(loop.line_axis));
    AddWrite(schedule, nest, loop.line_axis, plan);
    return FrameSource(schedule, nest, plan, "scan", "Scan");
  }
  AddWrite(schedule, nest, -1, plan);
  if (const auto* tally = kernel.As<Tally>()) {
    plan.AddTally(schedule.graph, *tally, new_writer);
    return FrameSource(schedule, nest, plan, "tally", tally->start ? "Place" : "Tally");
  }
  const auto& [ranking, kept] = std::get<Order>(kernel.family);
  plan.AddRanking(ranking);
  plan.AddConstant("kRanks", loop.ranks);
  plan.AddConstant("kRoom", loop.room);
  plan.AddTerm(kTermSignature, {ranking.key, ranking.tag}, ranking.type(), kept,
               new_writer(loop.line_axis));
  return FrameSource(schedule, nest, plan, "order", "Order");
}

// For a map that has a cross axis.
std::string FinishSquares(const GpuSchedule& schedule, PlanWriter& plan) {
  const GpuNest& nest = schedule.nest;
  const GpuInPlace& loop = nest.in_place();
  LineWriter across(schedule, loop.cross_axis, nest.lanes);
  across.Define(schedule.graph[loop.crossed].operands);
  across.AddStatement(absl::StrFormat("return %s;", across.LoadRaw(loop.crossed)));
  plan.AddFunction("auto Cross(const auto& at, AllLanes lanes = {})", across);
  LineWriter along(schedule, loop.line_axis, nest.lanes);
  along.ProvideBits(loop.crossed, "crossed");
  along.ReturnStores();
  plan.AddFunction("auto Write(const auto& at, auto lanes, auto crossed)", along);
  return FrameSource(schedule, nest, plan, "map", "Map");
}

std::string EmitSweeps(const GpuSchedule& schedule, const Rowwise& rowwise) {
  const GpuNest& nest = schedule.nest;
  PlanWriter plan;
  AddGeometry(schedule, nest, plan);
  AddUnits(nest.in_place(), plan);
  SweepWriter(schedule, rowwise, nest.in_place().held, nest.in_place().line_axis, [&](int axis) {
    return LineWriter(schedule, axis, nest.lanes);
  }).AddForGpu(plan);
  return FrameSource(schedule, nest, plan, "rowwise", "Rowwise");
}

}  // namespace

std::string EmitForGpu(const GpuSchedule& schedule) {
  const Kernel& kernel = *schedule.kernel;
  const GpuNest& nest = schedule.nest;
  const Reduction* reduction = kernel.reduction();
  if (nest.is_staged()) return EmitStaged(schedule, *reduction, nest, nest.staging());
  if (const auto* rowwise = kernel.As<Rowwise>()) return EmitSweeps(schedule, *rowwise);
  PlanWriter plan;
  AddGeometry(schedule, nest, plan);
  plan.AddConstant("kLineAxis", nest.in_place().line_axis);
  AddUnits(nest.in_place(), plan);
  if (nest.in_place().cross_axis >= 0) return FinishSquares(schedule, plan);
  if (reduction == nullptr && !kernel.Is<Map>()) return FinishOrdered(schedule, plan);
  if (reduction != nullptr) {
    plan.AddType("Monoid", MonoidName(schedule, *reduction));
    AddTerm(schedule, nest, *reduction, plan);
    plan.AddBounds(schedule.bounds, LineWriter(schedule, -1, nest.lanes));
  }
  AddWrite(schedule, nest,
           nest.in_place().line_axis < kernel.result_rank ? nest.in_place().line_axis : -1, plan);
  return reduction != nullptr ? FrameSource(schedule, nest, plan, "reduce", "Reduce")
                              : FrameSource(schedule, nest, plan, "map", "Map");
}

}  // namespace tilepool
