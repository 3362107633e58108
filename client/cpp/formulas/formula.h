// What the writers of operations.h's formulas share.

#ifndef CLIENT_CPP_FORMULAS_FORMULA_H_
#define CLIENT_CPP_FORMULAS_FORMULA_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/operations.h"

namespace tilepool::client::internal {

using Names = std::vector<std::string>;

const Shape& ShapeOf(const Value& value);
Dtype DtypeOf(const Value& value);
Input AsInput(const Value& value);

// As "[2, 3]".
std::string ToString(const Shape& shape);

// All but the last `count` extents; nothing, if there are no more than that.
Shape Leading(const Shape& shape, size_t count);

// By NumPy's rule.
std::optional<Shape> Broadcast(Shape a, Shape b);

// As {"i0", "i1"}.
Names Numbered(std::string_view prefix, size_t count);
Names Join(Names first, const Names& second);

// As "x[i, j]", with the last `rank` of the indices.
std::string Element(std::string_view name, const Names& indices, size_t rank);
std::string Element(std::string_view name, const Names& indices);

// The result type that NumPy would give for these tensors, as in ": f32", or "" to let the language
// choose, where NumPy lacks one of the types. `floating` is for operations that give floats even
// for integers.
std::string Annotation(const std::vector<Value>& operands, bool floating = false);

template <typename... Parts>
absl::Status Refuse(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<Value> Evaluate(const Pool& pool, std::string_view formula, const Inputs& inputs,
                               const CallOptions& options, Space space = {});

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_FORMULAS_FORMULA_H_
