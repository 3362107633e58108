#include "core/ir/program.h"

#include <utility>

#include "core/status.h"

namespace tilepool {

int ProgramIr::Add(PlannedTensor tensor) {
  tensor.storage = static_cast<int>(tensors.size());
  return tensors.emplace_back(std::move(tensor)).storage;
}

absl::StatusOr<PlannedTensor> TensorOver(const Graph& graph, absl::Span<const int> axes,
                                         std::string name, Dtype dtype) {
  PlannedTensor tensor{.name = std::move(name), .type = {.dtype = dtype}, .written = true};
  Sizes shape;
  for (const int axis : axes) {
    shape.push_back(graph.axes()[axis].extent);
    tensor.variations.push_back(graph.axes()[axis].variation);
  }
  ASSIGN_OR_RETURN(tensor.type.layout, Layout::Dense(shape));
  return tensor;
}

}  // namespace tilepool
