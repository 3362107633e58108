#include "server/device/cuda/kernel_call.h"

#include <cstring>
#include <type_traits>

#include "core/status.h"
#include "server/device/cuda/tensor_map.h"

namespace tilepool {

bool KernelCall::IsSameAs(const KernelCall& other) const {
  static_assert(std::has_unique_object_representations_v<tile::Slice>);
  return function == other.function && grid == other.grid && threads == other.threads &&
         shared_bytes == other.shared_bytes &&
         std::memcmp(&slice, &other.slice, sizeof(slice)) == 0 && arguments == other.arguments &&
         (launch == other.launch || launch->maps == other.launch->maps);
}

absl::Status KernelParameters::Take(const Driver& driver, KernelCall& call) {
  maps_.resize(call.launch->maps.size());
  pointers_ = {&call.slice, call.arguments.data()};
  for (size_t i = 0; const TensorMap& map : call.launch->maps) {
    RETURN_IF_ERROR(EncodeTensorMap(driver, map, call.arguments[map.slot], maps_[i]));
    pointers_.push_back(&maps_[i++]);
  }
  return absl::OkStatus();
}

}  // namespace tilepool
