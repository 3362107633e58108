#include "server/device/launch/calling.h"

#include <utility>

#include "absl/strings/str_format.h"

namespace tilepool {

Arguments ArgumentsOf(const Invocation& invocation, const Bindings& bindings, int64_t block_start) {
  using Base = ArgumentSource::Base;
  Arguments arguments;
  for (const auto& [base, kind, index, offset] : invocation.arguments) {
    tile::Argument& argument = arguments.emplace_back(offset);
    if (base == Base::kWorkspace) argument += bindings.workspace;
    if (base == Base::kTensor) argument += bindings.tensors[index];
    if (base == Base::kBlockStart) argument = block_start;
    if (base == Base::kScalar)
      argument = ArgumentOf(std::get<Scalar>(bindings.inputs[index].value), kind, offset);
  }
  return arguments;
}

absl::Status ExplainFault(const Invocation& invocation, int fault) {
  const bool writes = fault < 0;
  const int slot = writes ? tile::WriteFault(0) - fault : fault - tile::ReadFault(0);
  if (slot < 0 || std::cmp_greater_equal(slot, invocation.slots.size())) {
    return absl::InternalError(absl::StrFormat("a kernel reported the unknown fault %d", fault));
  }
  return absl::OutOfRangeError(
      absl::StrFormat("%s %s is out of range%s", writes ? "a write to" : "a read of",
                      invocation.slots[slot], writes ? "" : "; to read past its edges, use pad"));
}

}  // namespace tilepool
