#include "client/cpp/formulas/formula.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tilepool::client::internal {

const Shape& ShapeOf(const Value& value) {
  return std::visit([](const auto& each) -> const Shape& { return each.shape(); }, value);
}

Dtype DtypeOf(const Value& value) {
  return std::visit([](const auto& each) { return each.dtype(); }, value);
}

Input AsInput(const Value& value) {
  return std::visit([](const auto& each) -> Input { return each; }, value);
}

std::string ToString(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

Shape Leading(const Shape& shape, size_t count) {
  Shape leading = shape;
  leading.resize(shape.size() - std::min(count, shape.size()));
  return leading;
}

std::optional<Shape> Broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& extent = a[a.size() - b.size() + i];
    if (extent == 1) extent = b[i];
    if (b[i] != 1 && b[i] != extent) return std::nullopt;
  }
  return a;
}

Names Numbered(std::string_view prefix, size_t count) {
  Names names(count);
  for (size_t i = 0; i < count; ++i) names[i] = absl::StrCat(prefix, i);
  return names;
}

Names Join(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string Element(std::string_view name, const Names& indices, size_t rank) {
  const std::string list = rank == 0 ? "()" : absl::StrJoin(std::span(indices).last(rank), ", ");
  return absl::StrCat(name, "[", list, "]");
}

std::string Element(std::string_view name, const Names& indices) {
  return Element(name, indices, indices.size());
}

std::string Annotation(const std::vector<Value>& operands, bool floating) {
  const auto is_bf16 = [](const Value& operand) { return DtypeOf(operand) == Dtype::kBf16; };
  if (std::ranges::all_of(operands, is_bf16)) return ": bf16";

  // The most bits of each kind.
  int floats = floating ? 16 : 0;
  int signeds = 0;
  int unsigneds = 0;
  for (const Value& operand : operands) {
    const Dtype dtype = DtypeOf(operand);
    const int bits = Bits(dtype);
    if (is_bf16(operand) || bits < (IsFloat(dtype) ? 16 : 8)) return "";
    if (IsFloat(dtype)) floats = std::max(floats, bits);
    if (Name(dtype).starts_with('i')) signeds = std::max(signeds, bits);
    if (Name(dtype).starts_with('u')) unsigneds = std::max(unsigneds, bits);
  }
  if (floats > 0) {
    return absl::StrCat(": f", std::min(64, std::max({floats, 2 * signeds, 2 * unsigneds})));
  }
  if (signeds > 0) return absl::StrCat(": i", std::max(signeds, 2 * unsigneds));
  return unsigneds > 0 ? absl::StrCat(": u", unsigneds) : ": bool";
}

absl::StatusOr<Value> Evaluate(const Pool& pool, std::string_view formula, const Inputs& inputs,
                               const CallOptions& options, Space space) {
  return pool.Run(formula, inputs,
                  {.space = std::move(space),
                   .keep = options.keep,
                   .device = options.device,
                   .timeout = options.timeout});
}

}  // namespace tilepool::client::internal
