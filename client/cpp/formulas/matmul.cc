#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client {

using internal::Element;
using internal::Join;
using internal::Names;
using internal::Refuse;

absl::StatusOr<Value> Matmul(const Pool& pool, const Value& a, const Value& b,
                             const CallOptions& options) {
  const Shape& left = internal::ShapeOf(a);
  const Shape& right = internal::ShapeOf(b);
  const std::string shapes = absl::StrCat("matmul of shapes ", internal::ToString(left), " and ",
                                          internal::ToString(right), ": ");
  if (left.empty() || right.empty()) {
    return Refuse(shapes, "an operand needs at least one dimension");
  }
  const Names rows(left.size() > 1 ? 1 : 0, "m");
  const Names columns(right.size() > 1 ? 1 : 0, "n");
  // The language would broadcast a 1 here.
  if (const int64_t depth = right[right.size() - 1 - columns.size()]; left.back() != depth) {
    return Refuse(shapes, "the inner dimensions ", left.back(), " and ", depth, " differ");
  }
  const std::optional<Shape> leading =
      internal::Broadcast(internal::Leading(left, 2), internal::Leading(right, 2));
  if (!leading) return Refuse(shapes, "the batch dimensions do not broadcast");

  const Names batch = internal::Numbered("b", leading->size());
  const std::string formula =
      absl::StrCat(Element("c", Join(Join(batch, rows), columns)), internal::Annotation({a, b}),
                   " = sum(", Element("a", Join(Join(batch, rows), {"k"}), left.size()), " * ",
                   Element("b", Join(Join(batch, {"k"}), columns), right.size()), ", k)");
  return internal::Evaluate(pool, formula,
                            {{"a", internal::AsInput(a)}, {"b", internal::AsInput(b)}}, options);
}

}  // namespace tilepool::client
