#include "server/device/launch/calling.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tilepool {

Sources::Sources(const Plan& plan, const Schedule& schedule) {
  for (const int id : schedule.kernel->slots) {
    const PlannedTensor& tensor = plan.tensors[id];
    sources_.push_back(
        tensor.workspace_offset
            ? Source{.base = Base::kWorkspace, .offset = *tensor.workspace_offset}
            : Source{.base = Base::kTensor, .index = id, .offset = FirstByteOf(tensor.type)});
  }
  for (const NodeId id : schedule.Parameters()) {
    const Node& node = schedule.graph[id];
    sources_.push_back({.base = node.op == Op::kSize ? Base::kNothing : Base::kScalar,
                        .kind = node.kind,
                        .index = node.index,
                        .offset = node.bits});
  }
}

Arguments Sources::In(const Bindings& bindings) const {
  Arguments arguments;
  for (const auto& [base, kind, index, offset] : sources_) {
    tile::Argument& argument = arguments.emplace_back(offset);
    if (base == Base::kWorkspace) argument += bindings.workspace;
    if (base == Base::kTensor) argument += bindings.tensors[index];
    if (base == Base::kScalar)
      argument = ArgumentOf(std::get<Scalar>(bindings.inputs[index].value), kind, offset);
  }
  return arguments;
}

absl::Status ExplainFault(const Plan& plan, const Kernel& kernel, int fault) {
  const bool writes = fault == tile::kWriteFault;
  const int slot = writes ? 0 : fault - tile::ReadFault(0);
  if (slot < 0 || std::cmp_greater_equal(slot, kernel.slots.size())) {
    return absl::InternalError(absl::StrFormat("a kernel reported the unknown fault %d", fault));
  }
  const int id = writes ? kernel.tensor : kernel.slots[slot];
  const PlannedTensor& tensor = plan.tensors[plan.tensors[id].stands_for.value_or(id)];
  return absl::OutOfRangeError(absl::StrFormat("%s %s, whose shape is [%s], is out of range%s",
                                               writes ? "a write to" : "a read of", tensor.name,
                                               absl::StrJoin(tensor.type.layout.shape(), ", "),
                                               writes ? "" : "; to read past its edges, use pad"));
}

}  // namespace tilepool
