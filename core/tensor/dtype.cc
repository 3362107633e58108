#include "core/tensor/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"

namespace tilepool {
namespace {

struct Format {
  std::string_view name;
  Kind kind;
  int bits;
  // Floats only.
  int mantissa_bits = 0;
  int least_exponent = 0;  // Of a normal number.
  double largest = 0;
};

// In the order of Dtype.
constexpr auto kFormats = std::to_array<Format>({
    {"f64", Kind::kFloat, 64, 52, -1022, std::numeric_limits<double>::max()},
    {"f32", Kind::kFloat, 32, 23, -126, std::numeric_limits<float>::max()},
    {"f16", Kind::kFloat, 16, 10, -14, 65504},
    {"bf16", Kind::kFloat, 16, 7, -126, 0x1.FEp127},
    {"f8e4m3", Kind::kFloat, 8, 3, -6, 448},
    {"f8e5m2", Kind::kFloat, 8, 2, -14, 57344},
    {"f8e8m0", Kind::kFloat, 8, 0, -127, 0x1p127},
    {"f4e2m1", Kind::kFloat, 4, 1, 0, 6},
    {"i64", Kind::kInteger, 64},
    {"i32", Kind::kInteger, 32},
    {"i16", Kind::kInteger, 16},
    {"i8", Kind::kInteger, 8},
    {"i4", Kind::kInteger, 4},
    {"i2", Kind::kInteger, 2},
    {"u32", Kind::kInteger, 32},
    {"u16", Kind::kInteger, 16},
    {"u8", Kind::kInteger, 8},
    {"u4", Kind::kInteger, 4},
    {"u2", Kind::kInteger, 2},
    {"bool", Kind::kBool, 8},
});

const Format& FormatOf(Dtype dtype) { return kFormats[static_cast<size_t>(dtype)]; }

bool IsSigned(Dtype dtype) { return NameOf(dtype).front() == 'i'; }

}  // namespace

std::string_view NameOf(Dtype dtype) { return FormatOf(dtype).name; }

std::optional<Dtype> DtypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  if (found == kFormats.end()) return std::nullopt;
  return static_cast<Dtype>(found - kFormats.begin());
}

Kind KindOf(Dtype dtype) { return FormatOf(dtype).kind; }

int BitsOf(Dtype dtype) { return FormatOf(dtype).bits; }

Dtype BitsTypeOf(Dtype dtype) {
  const int bits = BitsOf(dtype);
  if (bits <= 16) return bits == 8 ? Dtype::kU8 : Dtype::kU16;
  return bits == 32 ? Dtype::kI32 : Dtype::kI64;
}

int64_t LowestOf(Dtype dtype) { return IsSigned(dtype) ? -HighestOf(dtype) - 1 : 0; }

int64_t HighestOf(Dtype dtype) {
  if (dtype == Dtype::kBool) return 1;
  return static_cast<int64_t>((uint64_t{1} << (BitsOf(dtype) - (IsSigned(dtype) ? 1 : 0))) - 1);
}

int64_t BytesOf(Dtype dtype, int64_t count) {
  const int bits = BitsOf(dtype);
  if (count == kTooMany) return kTooMany;
  return bits < 8 ? CeilDivide(count, 8 / bits) : SaturatingMultiply(count, bits / 8);
}

double RoundTo(Dtype dtype, double value) {
  const Format& format = FormatOf(dtype);
  if (std::isnan(value)) return dtype == Dtype::kF4e2m1 ? 0 : value;
  if (dtype == Dtype::kF8e8m0) {
    return std::ldexp(1, std::ilogb(std::clamp(std::abs(value), 0x1p-127, format.largest)));
  }
  if (format.bits <= 8) value = std::clamp(value, -format.largest, format.largest);
  if (value == 0 || std::isinf(value)) return value;
  const int unit = std::max(std::ilogb(value), format.least_exponent) - format.mantissa_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
  return std::abs(rounded) > format.largest ? std::copysign(HUGE_VAL, value) : rounded;
}

}  // namespace tilepool
