#include "server/device/launch/calling.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tilepool {

Sources::Sources(const Plan& plan, const Dispatch& dispatch, absl::Span<const NodeId> parameters) {
  for (const int id : dispatch.tensors) {
    const PlannedTensor& tensor = plan.tensors[id];
    sources_.push_back(
        tensor.workspace_offset
            ? Source{.base = Base::kWorkspace, .offset = *tensor.workspace_offset}
            : Source{.base = Base::kTensor, .index = id, .offset = FirstByteOf(tensor.type)});
  }
  for (const NodeId id : parameters) {
    const Node& node = plan.KernelOf(dispatch).schedule().graph[id];
    Source source{.base = node.op == Op::kBlockStart ? Base::kBlockStart : Base::kNothing,
                  .kind = node.kind,
                  .offset = node.bits};
    if (node.op == Op::kScalar) {
      const ScalarSource& scalar = dispatch.scalars[node.index];
      if (const int* input = std::get_if<int>(&scalar)) {
        source.base = Base::kScalar;
        source.index = *input;
      } else {
        source.offset = ArgumentOf(std::get<double>(scalar), Kind::kFloat);
      }
    }
    sources_.push_back(source);
  }
}

Arguments Sources::In(const Bindings& bindings, int64_t block_start) const {
  Arguments arguments;
  for (const auto& [base, kind, index, offset] : sources_) {
    tile::Argument& argument = arguments.emplace_back(offset);
    if (base == Base::kWorkspace) argument += bindings.workspace;
    if (base == Base::kTensor) argument += bindings.tensors[index];
    if (base == Base::kBlockStart) argument = block_start;
    if (base == Base::kScalar)
      argument = ArgumentOf(std::get<Scalar>(bindings.inputs[index].value), kind, offset);
  }
  return arguments;
}

absl::Status ExplainFault(const Plan& plan, const Dispatch& dispatch, int fault) {
  const bool writes = fault < 0;
  const int slot = writes ? tile::WriteFault(0) - fault : fault - tile::ReadFault(0);
  if (slot < 0 || std::cmp_greater_equal(slot, dispatch.tensors.size())) {
    return absl::InternalError(absl::StrFormat("a kernel reported the unknown fault %d", fault));
  }
  const int id = dispatch.tensors[slot];
  const PlannedTensor& tensor = plan.tensors[plan.tensors[id].stands_for.value_or(id)];
  return absl::OutOfRangeError(absl::StrFormat("%s %s, whose shape is [%s], is out of range%s",
                                               writes ? "a write to" : "a read of", tensor.name,
                                               absl::StrJoin(tensor.type.layout.shape(), ", "),
                                               writes ? "" : "; to read past its edges, use pad"));
}

}  // namespace tilepool
