#include "core/ir/scalar.h"

#include <bit>
#include <cmath>
#include <limits>

namespace tilepool {
namespace {

template <typename Number>
Number ValueAs(const Scalar& scalar) {
  return std::visit([](auto value) { return static_cast<Number>(value); }, scalar);
}

}  // namespace

Kind KindOf(const Scalar& scalar) {
  if (std::holds_alternative<bool>(scalar)) return Kind::kBool;
  return std::holds_alternative<double>(scalar) ? Kind::kFloat : Kind::kInteger;
}

std::optional<int64_t> LimitOf(Relation relation, double number) {
  using Limits = std::numeric_limits<int64_t>;
  if (std::isnan(number)) return std::nullopt;
  const bool rounds_up = relation == Relation::kBelow || relation == Relation::kAtLeast;
  const double whole = rounds_up ? std::ceil(number) : std::floor(number);
  auto limit = static_cast<__int128>(std::fmax(std::fmin(whole, 0x1p64), -0x1p64));
  if (relation == Relation::kBelow) --limit;
  if (relation == Relation::kAbove) ++limit;

  const bool is_upper = relation <= Relation::kAtMost;
  if (limit > Limits::max()) return is_upper ? std::optional(Limits::max()) : std::nullopt;
  if (limit < Limits::min()) return is_upper ? std::nullopt : std::optional(Limits::min());
  return static_cast<int64_t>(limit);
}

int64_t UseAsLimit(Relation relation, bool negates) {
  return (1 + static_cast<int64_t>(relation)) * (negates ? -1 : 1);
}

int64_t ArgumentOf(const Scalar& scalar, Kind kind, int64_t use) {
  if (kind == Kind::kFloat) return std::bit_cast<int64_t>(ValueAs<double>(scalar));
  if (use == 0) return ValueAs<int64_t>(scalar);
  const auto number = ValueAs<double>(scalar);
  const std::optional<int64_t> limit =
      LimitOf(static_cast<Relation>(std::abs(use) - 1), use < 0 ? -number : number);
  return kind == Kind::kBool ? static_cast<int64_t>(limit.has_value()) : limit.value_or(0);
}

}  // namespace tilepool
