#include "core/plan/request.h"

#include <utility>

#include "core/plan/tuning.h"
#include "core/serialiser.h"

namespace tilepool {

std::string SignatureOf(const Request& request, const Formula& formula) {
  Serialiser serialise;
  serialise(request.inputs.size());
  for (const Input& input : request.inputs) {
    serialise(input.name, input.value.index());
    if (const auto* type = std::get_if<TensorType>(&input.value)) {
      const Layout& layout = type->layout;
      serialise(type->dtype, layout.shape(), layout.strides(), layout.tiles(), layout.offset(),
                input.shares_storage_with, input.read_only, input.is_resident);
    } else {
      const auto& scalar = std::get<Scalar>(input.value);
      serialise(scalar.index());
      if (formula.ShapesAnExtent(input.name)) std::visit(serialise, scalar);
    }
  }
  serialise(request.space.extents, request.space.dynamic, request.cuts, request.cuts_by_result,
            request.outputs, request.tf32);
  return std::move(serialise).Take();
}

std::string ShapeClassOf(const Request& request, const Formula& formula) {
  Serialiser serialise;
  std::map<std::string, const Input*> inputs;
  for (const Input& input : request.inputs) inputs.emplace(input.name, &input);
  for (const auto& [name, input] : inputs) {
    if (const auto* type = std::get_if<TensorType>(&input->value)) {
      const Layout& layout = type->layout;
      serialise(name, type->dtype, layout.tiles(), layout.rank(), layout.IsDense());
      for (const int64_t extent : layout.shape()) serialise(ClassOf(extent));
      if (layout.IsDense()) continue;
      for (const int64_t stride : layout.strides()) serialise(stride == 1);
    } else if (const auto* number = std::get_if<int64_t>(&std::get<Scalar>(input->value));
               number != nullptr && formula.ShapesAnExtent(name)) {
      serialise(name, ClassOf(*number));
    }
  }
  std::map<std::string, int> extents;
  for (const auto& [axis, size] : request.space.extents)
    extents.emplace(axis.name(), ClassOf(size));
  for (const auto& [name, size_class] : extents) serialise(name, size_class);
  serialise(request.tf32);
  return std::move(serialise).Take();
}

}  // namespace tilepool
