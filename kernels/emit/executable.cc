#include "kernels/emit/executable.h"

#include <variant>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/emit/emit.h"

namespace tilepool {
namespace {

using Base = ArgumentSource::Base;

ExecutableKernel FlatKernelOf(const ScheduledKernel& scheduled, const Target& target) {
  const Kernel& kernel = scheduled.kernel();
  ExecutableKernel flat{.left = kernel.left, .cost = scheduled.schedule().cost};
  if (scheduled.launcher().tiles() == 0) {
    flat.tiling.counts.tiles = 0;
  } else if (const auto* gpu = std::get_if<GpuSchedule>(&scheduled.on_target)) {
    flat.tiling = gpu->tiling;
    flat.on_target = gpu->launch;
  } else {
    flat.tiling = Tiling::Of(scheduled.launcher());
    flat.tiling.revisits = kernel.Is<Scan>();
    flat.on_target = StepsOf(std::get<CpuSchedule>(scheduled.on_target), target.workers);
  }
  return flat;
}

ArgumentSource AddressOf(const Plan& plan, int id) {
  const PlannedTensor& tensor = plan.tensors[id];
  if (tensor.workspace_offset)
    return {.base = Base::kWorkspace, .offset = *tensor.workspace_offset};
  return {.base = Base::kTensor, .index = id, .offset = FirstByteOf(tensor.type)};
}

ArgumentSource ParameterOf(const Dispatch& dispatch, const Node& node) {
  if (node.op == Op::kBlockStart) return {.base = Base::kBlockStart};
  if (node.op != Op::kScalar) return {.base = Base::kNothing, .offset = node.bits};
  const ScalarSource& scalar = dispatch.scalars[node.index];
  if (const int* input = std::get_if<int>(&scalar))
    return {.base = Base::kScalar, .kind = node.kind, .index = *input, .offset = node.bits};
  return {.base = Base::kNothing, .offset = ArgumentOf(std::get<double>(scalar), Kind::kFloat)};
}

std::string SlotNameOf(const Plan& plan, int id) {
  const PlannedTensor& tensor = plan.tensors[plan.tensors[id].stands_for.value_or(id)];
  return absl::StrFormat("%s, whose shape is [%s],", tensor.name,
                         absl::StrJoin(tensor.type.layout.shape(), ", "));
}

}  // namespace

Executable MakeExecutable(const Plan& plan, const Target& target) {
  Executable executable{.first_restore = plan.first_restore, .cost = plan.cost};
  std::vector<std::vector<NodeId>> parameters;
  std::vector<bool> may_fault;
  for (const ScheduledKernel& kernel : plan.kernels) {
    if (!executable.kernels.emplace_back(FlatKernelOf(kernel, target)).is_empty())
      executable.sources.push_back(Emit(kernel, target));
    parameters.push_back(kernel.schedule().Parameters());
    may_fault.push_back(kernel.kernel().MayFault());
  }
  executable.invocations.reserve(plan.dispatches.size());
  for (const Dispatch& dispatch : plan.dispatches) {
    Invocation& invocation =
        executable.invocations.emplace_back(Invocation{.kernel = dispatch.kernel,
                                                       .scratch_offset = dispatch.scratch_offset,
                                                       .streams = dispatch.streams,
                                                       .loop = dispatch.loop,
                                                       .duty = dispatch.duty});
    for (const int id : dispatch.tensors) {
      invocation.arguments.push_back(AddressOf(plan, id));
      if (may_fault[dispatch.kernel]) invocation.slots.push_back(SlotNameOf(plan, id));
    }
    const Graph& graph = plan.KernelOf(dispatch).schedule().graph;
    for (const NodeId id : parameters[dispatch.kernel])
      invocation.arguments.push_back(ParameterOf(dispatch, graph[id]));
  }
  return executable;
}

}  // namespace tilepool
