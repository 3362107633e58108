#include "client/cpp/formulas/recipes.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client {
namespace internal {

std::string Position(size_t rank) {
  std::string position = rank == 0 ? "0" : "i0";
  for (size_t i = 1; i < rank; ++i) {
    position = absl::StrCat("(", position, " * size(i", i, ") + i", i, ")");
  }
  return position;
}

absl::StatusOr<Tensor> MakeFromRecipe(const Pool& pool, const Shape& shape, Dtype dtype,
                                      std::string_view device, std::string_view value,
                                      const Inputs& inputs) {
  const Names axes = Numbered("i", shape.size());
  Space space = {.dynamic = axes};  // So that one kernel serves all shapes of a rank.
  for (size_t i = 0; i < axes.size(); ++i) space.extents.emplace_back(axes[i], shape[i]);
  absl::StatusOr<Value> result =
      Evaluate(pool, absl::StrCat(Element("y", axes), ": ", Name(dtype), " = ", value), inputs,
               {.keep = true, .device = std::string(device)}, std::move(space));
  if (!result.ok()) return result.status();
  return std::get<Tensor>(*std::move(result));
}

}  // namespace internal

absl::StatusOr<Tensor> Zeros(const Pool& pool, const Shape& shape, Dtype dtype,
                             std::string_view device) {
  return internal::MakeFromRecipe(pool, shape, dtype, device, "0");
}

absl::StatusOr<Tensor> Arange(const Pool& pool, const Shape& shape, Dtype dtype,
                              std::string_view device) {
  return internal::MakeFromRecipe(pool, shape, dtype, device, internal::Position(shape.size()));
}

}  // namespace tilepool::client
