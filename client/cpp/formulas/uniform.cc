// Random values that stay in [low, high), whatever their type rounds to.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/formulas/recipes.h"
#include "client/cpp/operations.h"

namespace tilepool::client {
namespace {

static_assert(std::numeric_limits<Bound>::digits >= 64, "a bound must hold any int64_t");

// Within this of 0, f32 and one draw of 24 bits give each integer about the same chance.
constexpr Bound kSmallInteger = 0x1p20;
// Other integers take several draws, as the digits of one fraction in base 2^24. The first is at
// the element's own position, and the others are far from any element's.
constexpr int64_t kDigits = 4;
constexpr int64_t kDigitSpacing = (int64_t{1} << 61) - 1;

struct Expression {
  std::string text;
  Inputs inputs;
};

struct FloatFormat {
  int fraction_bits;
  int least_exponent;  // Of a normal value.
  double lowest;
  double highest;
};

FloatFormat FormatOf(Dtype dtype) {
  const auto with_sign = [](int fraction_bits, int least_exponent, double highest) {
    return FloatFormat{fraction_bits, least_exponent, -highest, highest};
  };
  switch (dtype) {
    case Dtype::kF32:
      return with_sign(23, -126, std::numeric_limits<float>::max());
    case Dtype::kF16:
      return with_sign(10, -14, 65504);
    case Dtype::kBf16:
      return with_sign(7, -126, 0x1.FEp127);
    case Dtype::kF8e4m3:
      return with_sign(3, -6, 448);
    case Dtype::kF8e5m2:
      return with_sign(2, -14, 57344);
    case Dtype::kF8e8m0:
      return {.fraction_bits = 0, .least_exponent = -127, .lowest = 0x1p-127, .highest = 0x1p127};
    case Dtype::kF4e2m1:
      return with_sign(1, 0, 6);
    default:
      return with_sign(52, -1022, std::numeric_limits<double>::max());
  }
}

double RoundDown(double number, const FloatFormat& format) {
  const int exponent = std::max(std::ilogb(number), format.least_exponent);
  const double step = std::ldexp(1.0, exponent - format.fraction_bits);
  return std::floor(number / step) * step;
}

std::string Interval(Bound low, Bound high) { return absl::StrFormat("[%.19g, %.19g)", low, high); }

std::string Scaled(std::string_view position) {
  return absl::StrCat("low + (high - low) * random(seed, ", position, ")");
}

absl::StatusOr<Expression> UniformFloats(double low, double high, Dtype dtype,
                                         std::string_view position) {
  if (low == high) return Expression{.text = "low", .inputs = {{"low", low}}};
  const FloatFormat format = FormatOf(dtype);
  const auto in_range = [&](double x) { return std::clamp(x, format.lowest, format.highest); };
  const double least = -RoundDown(-in_range(low), format);
  const double most = RoundDown(in_range(std::nextafter(high, low)), format);
  if (least < low || least > most || most >= high) {
    return internal::Refuse(Name(dtype), " has no value in ", Interval(low, high));
  }
  const double roomy = dtype == Dtype::kF64 ? format.highest : 0x1p127;
  const std::string value =
      std::max({-low, high, high - low}) <= roomy
          ? Scaled(position)
          : absl::Substitute("f64(1 - random(seed, $0)) * low + random(seed, $0) * high", position);
  return Expression{.text = absl::StrCat("clamp(", value, ", least, most)"),
                    .inputs = {{"low", low}, {"high", high}, {"least", least}, {"most", most}}};
}

// floor(fraction * (upper * 2^24 + lower)), by long multiplication from the last digit.
std::string FractionOfCount(std::string_view position) {
  std::string carry = "0";  // It is unsigned, so a shift's copies of the sign are masked off.
  for (int64_t place = kDigits - 1; place >= 0; --place) {
    const std::string digit =
        absl::Substitute("i64(random(seed, $0 + $1) * 16777216)", position, place * kDigitSpacing);
    carry = absl::Substitute(
        "($0 * upper + (($1 >> 24) & 1099511627775) + (($0 * lower + ($1 & 16777215)) >> 24))",
        digit, carry);
  }
  return carry;
}

absl::StatusOr<Expression> UniformIntegers(Bound low, Bound high, Dtype dtype,
                                           std::string_view position) {
  const Bound first = std::ceil(low);
  const Bound end = low == high && low == first ? first + 1 : std::ceil(high);
  if (first == end) return internal::Refuse("there is no integer in ", Interval(low, high));
  const Bound values = std::ldexp(1.0, dtype == Dtype::kBool ? 1 : Bits(dtype));
  const Bound least = Name(dtype).starts_with('i') ? -values / 2 : 0;
  if (first < least || end > least + values) {
    return internal::Refuse(Name(dtype), " holds the integers in ", Interval(least, least + values),
                            ", and not all of those in ", Interval(low, high));
  }
  if (std::max(-first, end) <= kSmallInteger) {
    return Expression{
        .text = absl::StrCat("minimum(floor(", Scaled(position), "), high - 1)"),
        .inputs = {{"low", static_cast<double>(first)}, {"high", static_cast<double>(end)}}};
  }
  const Bound count = end - first;
  return Expression{.text = absl::StrCat("first + ", FractionOfCount(position)),
                    .inputs = {{"first", static_cast<int64_t>(first)},
                               {"upper", static_cast<int64_t>(count / 0x1p24)},
                               {"lower", static_cast<int64_t>(std::fmod(count, 0x1p24))}}};
}

}  // namespace

absl::StatusOr<Tensor> Uniform(const Pool& pool, const Shape& shape, int64_t seed, Bound low,
                               Bound high, Dtype dtype, std::string_view device) {
  constexpr Bound kLargest = std::numeric_limits<double>::max();
  if (const bool is_sound = -kLargest <= low && low <= high && high <= kLargest; !is_sound) {
    return internal::Refuse("low and high must be finite and in order, not ", Interval(low, high));
  }
  const std::string position = internal::Position(shape.size());
  absl::StatusOr<Expression> value =
      IsFloat(dtype)
          ? UniformFloats(static_cast<double>(low), static_cast<double>(high), dtype, position)
          : UniformIntegers(low, high, dtype, position);
  if (!value.ok()) return value.status();
  value->inputs.emplace_back("seed", seed);
  return internal::MakeFromRecipe(pool, shape, dtype, device, value->text, value->inputs);
}

}  // namespace tilepool::client
