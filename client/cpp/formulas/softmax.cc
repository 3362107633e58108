#include <iterator>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client {

absl::StatusOr<Value> Softmax(const Pool& pool, const Value& x, int axis,
                              const CallOptions& options) {
  const Shape& shape = internal::ShapeOf(x);
  const auto rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) {
    return internal::Refuse("softmax: axis ", axis, " is out of bounds for the shape ",
                            internal::ToString(shape));
  }
  const internal::Names axes = internal::Numbered("i", shape.size());
  const std::string formula = absl::StrCat(
      internal::Element("y", axes), internal::Annotation({x}, /*floating=*/true), " = softmax(",
      internal::Element("x", axes), ", ", axes[(axis + rank) % rank], ")");
  return internal::Evaluate(pool, formula, {{"x", internal::AsInput(x)}}, options);
}

}  // namespace tilepool::client
