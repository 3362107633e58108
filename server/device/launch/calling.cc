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

Arguments ArgumentsOf(const Plan& plan, const Kernel& kernel, absl::Span<const NodeId> parameters,
                      const Bindings& bindings) {
  Arguments arguments;
  for (const int id : kernel.slots) {
    const PlannedTensor& tensor = plan.tensors[id];
    arguments.push_back(tensor.workspace_offset ? bindings.workspace + *tensor.workspace_offset
                                                : bindings.tensors[id] + FirstByteOf(tensor.type));
  }
  for (const NodeId id : parameters) {
    const Node& node = kernel.graph[id];
    arguments.push_back(node.op == Op::kSize
                            ? node.bits
                            : ArgumentOf(std::get<Scalar>(bindings.inputs[node.index].value)));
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
