#include "kernels/emit/cuda/source.h"

#include "kernels/emit/cuda/frame.h"
#include "kernels/emit/cuda/staged.h"
#include "kernels/emit/writers/plan_writer.h"
#include "kernels/emit/writers/sweep_writer.h"

namespace tilepool {
namespace {

void AddTerm(const GpuSchedule& schedule, const GpuNest& nest, const Reduction& reduction,
             PlanWriter& plan) {
  const Node& term = schedule.graph[reduction.term];
  LineWriter writer(schedule, nest.line_axis, nest.lanes);
  std::string values;
  if (reduction.monoid == Monoid::kSum && term.op == Op::kMultiply && term.kind == Kind::kFloat) {
    writer.Define({term.operands[0], term.operands[1], reduction.kept});
    values = absl::StrFormat("Factors<%v>{%s, %s}", reduction.type, writer.Line(term.operands[0]),
                             writer.Line(term.operands[1]));
  } else {
    writer.Define(schedule.kernel->TermRoots());
    values = writer.Line(reduction.term, reduction.type);
  }
  writer.AddStatement(
      absl::StrFormat("return Keep(%s, %s);", values, writer.Lanes("lanes", reduction.kept)));
  plan.AddFunction("auto Term(const auto& at, auto lanes)", writer);
}

std::string EmitSweeps(const GpuSchedule& schedule, const Rowwise& rowwise) {
  const GpuNest& nest = schedule.nest;
  PlanWriter plan;
  AddGeometry(schedule, nest, plan);
  plan.AddList("kThreadBits", nest.thread_bits);
  plan.AddList("kRepeats", nest.repeats);
  SweepWriter(schedule, rowwise, nest.held, nest.line_axis, [&](int axis) {
    return LineWriter(schedule, axis, nest.lanes);
  }).AddTo(plan, "", "");
  return FrameSource(schedule, nest, plan, "rowwise", "Rowwise");
}

}  // namespace

std::string EmitForGpu(const GpuSchedule& schedule) {
  const Kernel& kernel = *schedule.kernel;
  const GpuNest& nest = schedule.nest;
  const Reduction* reduction = kernel.reduction();
  if (nest.staging) return EmitStaged(schedule, *reduction, nest, *nest.staging);
  if (const auto* rowwise = kernel.As<Rowwise>()) return EmitSweeps(schedule, *rowwise);
  PlanWriter plan;
  AddGeometry(schedule, nest, plan);
  plan.AddConstant("kLineAxis", nest.line_axis);
  plan.AddList("kThreadBits", nest.thread_bits);
  plan.AddList("kRepeats", nest.repeats);
  if (reduction != nullptr) {
    plan.AddType("Monoid", MonoidName(schedule, *reduction));
    AddTerm(schedule, nest, *reduction, plan);
    plan.AddBounds(schedule.bounds, LineWriter(schedule, -1, nest.lanes));
  }
  AddWrite(schedule, nest, nest.line_axis < kernel.result_rank ? nest.line_axis : -1, plan);
  return reduction != nullptr ? FrameSource(schedule, nest, plan, "reduce", "Reduce")
                              : FrameSource(schedule, nest, plan, "map", "Map");
}

}  // namespace tilepool
