#include "core/plan/tuning.h"

#include <bit>

#include "absl/strings/str_cat.h"

namespace tilepool {

std::string TuningKeyOf(const Kernel& kernel) {
  std::string key(NameOf(kernel.family));
  for (const GraphAxis& axis : kernel.graph.axes())
    absl::StrAppend(&key, " ", axis.label, ":", ClassOf(axis.extent));
  for (const NodeId id : kernel.graph.Reach(kernel.Roots())) {
    if (kernel.graph[id].IsLoad())
      absl::StrAppend(&key, " ", kernel.graph[id].dtype, "@", kernel.graph[id].axes);
  }
  for (const Store& store : kernel.stores) absl::StrAppend(&key, " >", store.dtype);
  return key;
}

int ClassOf(int64_t extent) {
  return extent < 1 ? -1 : std::bit_width(static_cast<uint64_t>(extent - 1));
}

}  // namespace tilepool
