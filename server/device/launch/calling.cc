#include "server/device/launch/calling.h"

#include <bit>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/plan/lower.h"

namespace tilepool {
namespace {

tile::Argument ArgumentOf(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) return std::bit_cast<tile::Argument>(*real);
  if (const auto* integer = std::get_if<int64_t>(&scalar)) return *integer;
  return std::get<bool>(scalar) ? 1 : 0;
}

}  // namespace

Sources::Sources(const Plan& plan, const Kernel& kernel) {
  for (const int id : kernel.slots) {
    const PlannedTensor& tensor = plan.tensors[id];
    sources_.push_back(
        tensor.workspace_offset
            ? Source{.base = Base::kWorkspace, .offset = *tensor.workspace_offset}
            : Source{.base = Base::kTensor, .index = id, .offset = FirstByteOf(tensor.type)});
  }
  for (const NodeId id : kernel.Parameters()) {
    const Node& node = kernel.graph[id];
    sources_.push_back(node.op == Op::kSize ? Source{.base = Base::kNothing, .offset = node.bits}
                                            : Source{.base = Base::kScalar, .index = node.index});
  }
}

Arguments Sources::In(const Bindings& bindings) const {
  Arguments arguments;
  for (const auto& [base, index, offset] : sources_) {
    tile::Argument& argument = arguments.emplace_back(offset);
    if (base == Base::kWorkspace) argument += bindings.workspace;
    if (base == Base::kTensor) argument += bindings.tensors[index];
    if (base == Base::kScalar)
      argument = ArgumentOf(std::get<Scalar>(bindings.inputs[index].value));
  }
  return arguments;
}

absl::Status ExplainFault(const Plan& plan, const Kernel& kernel, int fault) {
  const bool writes = fault == tile::kWriteFault;
  const int slot = writes ? 0 : fault - tile::ReadFault(0);
  if (slot < 0 || std::cmp_greater_equal(slot, kernel.slots.size())) {
    return absl::InternalError(absl::StrFormat("a kernel reported the unknown fault %d", fault));
  }
  const PlannedTensor& tensor = plan.tensors[writes ? kernel.tensor : kernel.slots[slot]];
  return absl::OutOfRangeError(absl::StrFormat("%s %s, whose shape is [%s], is out of range%s",
                                               writes ? "a write to" : "a read of", tensor.name,
                                               absl::StrJoin(tensor.type.layout.shape(), ", "),
                                               writes ? "" : "; to read past its edges, use pad"));
}

}  // namespace tilepool
