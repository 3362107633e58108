// How each dtype is stored. A format has:
//
//   Raw     the number type that holds its bits
//   kBits   how many of those it uses
//   Decode  from Raw to a number, which is an f32, f64, i32, i64 or condition
//   Encode  back, from a number of that kind and any width: it rounds a float and wraps an integer

#ifndef KERNELS_TILE_FORMATS_H_
#define KERNELS_TILE_FORMATS_H_

#include "kernels/tile/arithmetic.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

template <typename Stored, typename Number = Stored>
struct Native {
  using Raw = Stored;
  static constexpr int kBits = 8 * sizeof(Raw);

  TILE_INLINE static auto Decode(auto raw) { return Convert<Number>(raw); }
  TILE_INLINE static auto Encode(auto value) { return Convert<Raw>(value); }
};

template <int kWidth, bool kSigned>
struct PackedInteger {
  using Raw = u32;
  static constexpr int kBits = kWidth;

  TILE_INLINE static auto Decode(auto raw) {
    constexpr int kSpare = kSigned ? 32 - kBits : 0;
    return Convert<i32>(raw << kSpare) >> kSpare;
  }
  TILE_INLINE static auto Encode(auto value) { return Convert<u32>(value) & ((1U << kBits) - 1); }
};

struct Bool {
  using Raw = u8;
  static constexpr int kBits = 8;

  TILE_INLINE static auto Decode(auto raw) { return Holds(raw != 0); }
  TILE_INLINE static Line<u8> Encode(Mask value) { return AsInteger<u8>(value); }
  // A condition or, for `+=`, a sum.
  TILE_INLINE static u8 Encode(i64 value) { return value != 0 ? 1 : 0; }
};

struct Bf16 {
  using Raw = u16;
  static constexpr int kBits = 16;

  TILE_INLINE static auto Decode(auto raw) { return BitCast<f32>(Convert<u32>(raw) << 16); }
  TILE_INLINE static auto Encode(auto value) {
    const auto x = Convert<f32>(value);
    const auto bits = BitCast<u32>(x);
    const auto nearest_even = bits + 0x7FFF + ((bits >> 16) & 1);
    return Convert<u16>((IsNan(x) ? bits | 0x400000 : nearest_even) >> 16);
  }
};

// A sign, an exponent and a mantissa. Codes up to `kLargest`, without the sign, are finite; then
// come infinity, if `kHasInfinity`, and NaN.
template <typename Stored, int kExponent, int kMantissa, u32 kLargest, bool kHasInfinity>
struct SmallFloat {
  using Raw = Stored;
  static constexpr int kBits = 1 + kExponent + kMantissa;

  template <typename V>
  TILE_INLINE static Like<V, f32> Decode(V raw) {
    using Float = Like<V, f32>;
    const auto bits = Convert<u32>(raw);
    const auto code = bits & kAllCodes;
    Float size = code < kLeastNormal ? Convert<f32>(Convert<i32>(code)) * kUnit
                                     : BitCast<f32>((code << kDropped) + kRebias);
    size = code > kLargest ? Float(kNan) : size;
    if constexpr (kHasInfinity) size = code == kLargest + 1 ? Float(kInfinity) : size;
    return BitCast<f32>(BitCast<u32>(size) | ((bits >> (kBits - 1)) << 31));
  }

  template <typename V>
  TILE_INLINE static Like<V, Raw> Encode(V value) {
    using Bits = Like<V, u32>;
    const auto x = Convert<f32>(value);
    const Bits size = BitCast<u32>(Abs(x));
    // Adding a number whose last place is the subnormals' unit lets the hardware do the rounding.
    constexpr f32 kShifter = kUnit * 0x1p23F;
    const Bits subnormal = BitCast<u32>(Abs(x) + kShifter) - BitCast<u32>(kShifter);
    const Bits normal =
        (size - kRebias + ((1U << (kDropped - 1)) - 1) + ((size >> kDropped) & 1)) >> kDropped;
    Bits code = size < kRebias + (kLeastNormal << kDropped) ? subnormal : normal;
    constexpr u32 kCeiling = kBits <= 8 ? kLargest : kLargest + 1;  // The small ones saturate.
    code = (code > kCeiling ? Bits(kCeiling) : code) | ((BitCast<u32>(x) >> 31) << (kBits - 1));
    return Convert<Raw>(IsNan(x) ? Bits(kLargest == kAllCodes ? 0 : kAllCodes) : code);
  }

 private:
  static constexpr int kBias = (1 << (kExponent - 1)) - 1;
  static constexpr int kDropped = 23 - kMantissa;
  static constexpr u32 kAllCodes = (1U << (kBits - 1)) - 1;
  static constexpr u32 kLeastNormal = 1U << kMantissa;
  static constexpr u32 kRebias = static_cast<u32>(127 - kBias) << 23;
  static constexpr f32 kUnit =
      __builtin_bit_cast(f32, static_cast<u32>(128 - kBias - kMantissa) << 23);
};

#ifdef __CUDACC__
struct F16 {
  using Raw = u16;
  static constexpr int kBits = 16;

  TILE_INLINE static f32 Decode(u16 raw) { return FromHalf(raw); }
  TILE_INLINE static u16 Encode(auto value) { return ToHalf(Convert<f32>(value)); }
};
#elif defined(__F16C__)
struct F16 {
  using Raw = u16;
  static constexpr int kBits = 16;

  TILE_INLINE static auto Decode(auto raw) { return Convert<f32>(BitCast<_Float16>(raw)); }
  TILE_INLINE static auto Encode(auto value) {
    return BitCast<u16>(Convert<_Float16>(Convert<f32>(value)));
  }
};
#else
using F16 = SmallFloat<u16, 5, 10, 0x7BFF, true>;
#endif

#if defined(__F16C__) && !defined(__CUDACC__)
// Both are decoded by way of f16, which has an instruction.
struct F8e4m3 : SmallFloat<u8, 4, 3, 0x7E, false> {
  TILE_INLINE static auto Decode(auto raw) {
    // The exponent's top bit starts as a copy of the sign. It is to be 1 for NaN, which carries.
    const auto moved = Convert<u16>(Convert<i16>(Convert<i8>(raw)) << 7);
    return F16::Decode(Convert<u16>(moved ^ ((moved + 0x80) & 0x4000))) * 256.0F;
  }
};

struct F8e5m2 : SmallFloat<u8, 5, 2, 0x7B, true> {
  TILE_INLINE static auto Decode(auto raw) {
    return F16::Decode(Convert<u16>(Convert<u16>(raw) << 8));
  }
};
#else
using F8e4m3 = SmallFloat<u8, 4, 3, 0x7E, false>;
using F8e5m2 = SmallFloat<u8, 5, 2, 0x7B, true>;
#endif

// An f32's exponent alone.
struct F8e8m0 {
  using Raw = u8;
  static constexpr int kBits = 8;

  template <typename V>
  TILE_INLINE static Like<V, f32> Decode(V raw) {
    const auto code = Convert<u32>(raw);
    // The first mantissa bit turns the two ends into 2 to the -127 and NaN.
    return BitCast<f32>(code == 0 || code == 0xFF ? (code << 23) | 0x400000 : code << 23);
  }

  template <typename V>
  TILE_INLINE static Like<V, u8> Encode(V value) {
    const auto x = Abs(Convert<f32>(value));
    const auto code = BitCast<u32>(x) >> 23;
    return Convert<u8>(x == kInfinity ? code - 1 : code);
  }
};

using F64 = Native<f64>;
using F32 = Native<f32>;
using F4e2m1 = SmallFloat<u32, 2, 1, 0x7, false>;
using I64 = Native<i64>;
using I32 = Native<i32>;
using I16 = Native<i16, i32>;
using I8 = Native<i8, i32>;
using I4 = PackedInteger<4, true>;
using I2 = PackedInteger<2, true>;
using U32 = Native<u32, i64>;
using U16 = Native<u16, i32>;
using U8 = Native<u8, i32>;
using U4 = PackedInteger<4, false>;
using U2 = PackedInteger<2, false>;

// The formats' own functions, for a line on any target.
template <typename Format>
TILE_INLINE auto Decode(auto raw) {
  return Lanewise([](auto part) TILE_LAMBDA { return Format::Decode(part); }, raw);
}

template <typename Format, typename V>
TILE_INLINE auto Encode(V value) {
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
  if constexpr (kIsLine<V> && kLanes > 1 && (kSame<Format, Bf16> || kSame<Format, F16>))
    return ToPairs<kSame<Format, Bf16>>(Convert<f32>(value));
  else
#endif
    return Lanewise([](auto part) TILE_LAMBDA { return Format::Encode(part); }, value);
}

// The bits of `value` in a float format.
template <typename Format>
TILE_INLINE auto BitsIn(auto value) {
  if constexpr (kSame<Format, F32>) {
    return BitCast<i32>(Encode<Format>(value));
  } else if constexpr (kSame<Format, F64>) {
    return BitCast<i64>(value);
  } else {
    return Convert<i32>(Encode<Format>(value));
  }
}

// The float that has `bits` in a format of 16 bits or more.
template <typename Format>
TILE_INLINE auto FromBits(auto bits) {
  if constexpr (Format::kBits == 64) {
    return BitCast<f64>(Convert<i64>(bits));
  } else if constexpr (Format::kBits == 32) {
    return BitCast<f32>(Convert<i32>(bits));
  } else {
    return Decode<Format>(Convert<u16>(bits));
  }
}

// `value` as it would read back from `Format`.
template <typename Format>
TILE_INLINE auto Through(auto value) {
  return Decode<Format>(Encode<Format>(value));
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_FORMATS_H_
