#include "tests/gpusim/ptx/types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace gpusim {
namespace {

struct Description {
  std::string_view name;
  int bits;
  int exponent_bits = 0;
  int fraction_bits = 0;

  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  int padding() const { return bits - 1 - exponent_bits - fraction_bits; }
  uint64_t all_ones() const { return (uint64_t{1} << (exponent_bits + fraction_bits)) - 1; }
  uint64_t infinity() const { return all_ones() >> fraction_bits << fraction_bits; }
};

// clang-format off
constexpr auto kTypes = std::to_array<Description>({
    {"pred", 1},
    {"b8", 8}, {"b16", 16}, {"b32", 32}, {"b64", 64},
    {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
    {"s8", 8}, {"s16", 16}, {"s32", 32}, {"s64", 64},
    {"f32", 32, 8, 23}, {"f64", 64, 11, 52}, {"tf32", 32, 8, 10}, {"f16", 16, 5, 10},
    {"bf16", 16, 8, 7}, {"e4m3", 8, 4, 3}, {"e5m2", 8, 5, 2},
    {"f16x2", 32}, {"bf16x2", 32}, {"e4m3x2", 16}, {"e5m2x2", 16},
});
// clang-format on

const Description& Describe(Type type) { return kTypes[static_cast<int>(type)]; }

// For exponents of normal doubles.
double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The code of a finite value's magnitude, which is past the largest number's if it overflows.
uint64_t EncodeMagnitude(const Description& format, double value, Rounding rounding) {
  const int own_exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 2047) - 1023;
  const int exponent = std::clamp(own_exponent, format.least_exponent(), 200);
  const double scaled =
      RoundToInteger(value * PowerOfTwo(format.fraction_bits - exponent), rounding);
  return (static_cast<uint64_t>(exponent - format.least_exponent()) << format.fraction_bits) +
         static_cast<uint64_t>(std::min(std::abs(scaled), 0x1p40));
}

}  // namespace

std::optional<Type> TypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &Description::name);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<Type>(found - kTypes.begin());
}

int Bits(Type type) { return Describe(type).bits; }

Type ElementOf(Type type) {
  if (!IsPair(type)) return type;
  return static_cast<Type>(static_cast<int>(type) - static_cast<int>(kF16x2) +
                           static_cast<int>(kF16));
}

uint64_t Extend(Type type, uint64_t value) {
  const int unused = 64 - Bits(type);
  if (IsSigned(type)) return static_cast<int64_t>(value << unused) >> unused;
  return value << unused >> unused;
}

double RoundToInteger(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::kNearestEven:
      return __builtin_roundeven(value);
    case Rounding::kDown:
      return std::floor(value);
    case Rounding::kUp:
      return std::ceil(value);
    case Rounding::kTowardZero:
      return std::trunc(value);
    default:
      return std::round(value);
  }
}

double DecodeFloat(Type type, uint64_t bits) {
  if (type == kF64) return std::bit_cast<double>(bits);
  if (type == kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const Description& format = Describe(type);
  const double sign = bits >> (format.bits - 1) & 1 ? -1 : 1;
  const uint64_t code = bits >> format.padding() & format.all_ones();
  if (code == format.all_ones()) return NAN;
  if (type != kE4m3 && code >= format.infinity()) {
    return code == format.infinity() ? sign * INFINITY : NAN;
  }
  const int steps = std::max(static_cast<int>(code >> format.fraction_bits) - 1, 0);
  const uint64_t significand = code - (static_cast<uint64_t>(steps) << format.fraction_bits);
  return sign * significand * PowerOfTwo(steps + format.least_exponent() - format.fraction_bits);
}

uint64_t EncodeFloat(Type type, double value, Rounding rounding, bool finite) {
  if (type == kF64) return std::bit_cast<uint64_t>(value);
  const Description& format = Describe(type);
  if (std::isnan(value)) return format.all_ones() << format.padding();
  const bool negative = std::signbit(value);
  const uint64_t overflow = type == kE4m3 ? format.all_ones() : format.infinity();
  uint64_t code = overflow;
  if (!std::isinf(value)) {
    code = std::min(EncodeMagnitude(format, value, rounding), overflow);
    finite |= rounding == Rounding::kTowardZero;
    finite |= rounding == (negative ? Rounding::kUp : Rounding::kDown);
  }
  if (finite && code == overflow) --code;
  return static_cast<uint64_t>(negative) << (format.bits - 1) | code << format.padding();
}

}  // namespace gpusim
