#include "kernels/emit/cuda.h"

#include "kernels/emit/cuda_frame.h"
#include "kernels/emit/cuda_staged.h"
#include "kernels/emit/plan_writer.h"

namespace tilepool {
namespace {

void AddTerm(const Kernel& kernel, const GpuNest& nest, const Reduction& reduction,
             PlanWriter& plan) {
  const Node& term = kernel.graph[reduction.term];
  LineWriter writer(kernel, nest.line_axis, nest.lanes);
  std::string values;
  if (reduction.monoid == Monoid::kSum && term.op == Op::kMultiply && term.kind == Kind::kFloat) {
    writer.Define({term.operands[0], term.operands[1], reduction.kept});
    values = absl::StrFormat("Factors<%v>{%s, %s}", reduction.type, writer.Line(term.operands[0]),
                             writer.Line(term.operands[1]));
  } else {
    writer.Define(kernel.TermRoots());
    values = writer.Line(reduction.term, reduction.type);
  }
  writer.AddStatement(
      absl::StrFormat("return Keep(%s, %s);", values, writer.Lanes("lanes", reduction.kept)));
  plan.AddFunction("auto Term(const auto& at, auto lanes)", writer);
}

}  // namespace

std::string EmitForGpu(const Kernel& kernel, const GpuNest& nest) {
  if (kernel.reduction && nest.staging)
    return EmitStaged(kernel, *kernel.reduction, nest, *nest.staging);
  PlanWriter plan;
  AddGeometry(kernel, nest, plan);
  plan.AddConstant("kLineAxis", nest.line_axis);
  plan.AddList("kThreadBits", nest.thread_bits);
  plan.AddList("kRepeats", nest.repeats);
  if (kernel.reduction) {
    plan.AddMonoid(*kernel.reduction);
    AddTerm(kernel, nest, *kernel.reduction, plan);
    plan.AddBounds(kernel, nest.lanes);
  }
  AddWrite(kernel, nest, nest.line_axis < kernel.result_rank ? nest.line_axis : -1, plan);
  return kernel.reduction ? FrameSource(kernel, nest, plan, "reduce", "Reduce")
                          : FrameSource(kernel, nest, plan, "map", "Map");
}

}  // namespace tilepool
