// The language's float functions on a CPU, for lines and plain numbers alike.
//
// In f32 they are polynomials, good to a few units in the last place; the series are Taylor's
// unless a comment says otherwise. In f64 they are the C library's, a lane at a time.

#ifndef KERNELS_TILE_CPU_FUNCTIONS_H_
#define KERNELS_TILE_CPU_FUNCTIONS_H_

#include "kernels/tile/arithmetic.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

template <typename V>
concept Single = kSame<ElementOf<V>, f32>;
template <typename V>
concept Double = kSame<ElementOf<V>, f64>;

inline constexpr f32 kLog2OfE = 1.44269504088896340736F;
inline constexpr f32 kLn2 = 0.69314718055994530942F;
// ln 2 in two parts, the first so short that a multiple of it is exact.
inline constexpr f32 kLn2High = 0.693359375F;
inline constexpr f32 kLn2Low = -2.12194440054690583e-4F;

// The coefficients start with the constant one.
template <typename V>
TILE_INLINE V Polynomial(V x, f32 first, auto... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return V(first);
  } else {
    return (Polynomial(x, rest...) * x) + first;
  }
}

// ---- Exponentials ----

// For |r| up to ln(2) / 2.
template <Single V>
TILE_INLINE V SmallExpm1(V r) {
  return (Polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040) *
          (r * r)) +
         r;
}

// e to the r, times 2 to the whole number n. For |r| up to ln(2) / 2 it is a minimax fit, to 2e-8.
template <Single V>
TILE_INLINE V ScaledExp(V r, V n) {
  return Scale<151>(
      Polynomial(r, 1.0F, 1.0F, 0.49999994F, 0.16666432F, 0.041668001F, 0.008374171F, 0.001384363F),
      n);
}

template <Single V>
inline V Exp(V x) {
  // What comes to 0 skips the subnormals, which are slow.
  const V held = x < -104 ? V(0) : (x > 89 ? V(89) : x);
  const V n = Round(held * kLog2OfE);
  return x < -104 ? V(0) : ScaledExp((held - (n * kLn2High)) - (n * kLn2Low), n);
}

template <Single V>
inline V Exp2(V x) {
  const V held = Minimum(Maximum(x, V(-151)), V(129));
  const V n = Round(held);
  return ScaledExp((held - n) * kLn2, n);
}

template <Single V>
inline V Expm1(V x) {
  return Abs(x) < kLn2 / 2 ? CopySign(SmallExpm1(x), x) : Exp(x) - 1;
}

template <Single V>
inline V Tanh(V x) {
  const V e = Expm1(2 * Minimum(Abs(x), V(10)));
  return CopySign(e / (e + 2), x);
}

// ---- Logarithms ----

// `join(n, ln(m))`, where x is m times 2 to the n and m is near 1.
template <Single V>
TILE_INLINE V Logarithm(V x, auto join) {
  const auto subnormal = x < 0x1p-126F;
  const auto bits = BitCast<i32>(subnormal ? x * 0x1p24F : x);
  const auto exponent = (bits - BitCast<i32>(static_cast<f32>(kSqrtHalf))) >> 23;
  const V m = BitCast<f32>(bits - (exponent << 23));
  const V s = (m - 1) / (m + 1);
  const V twice_atanh =
      (Polynomial(s * s, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9) * (s * s * s)) + (2 * s);
  const V finite = join(Convert<f32>(exponent) - (subnormal ? V(24) : V(0)), twice_atanh);
  const V special = x == 0 ? V(-kInfinity) : V(kNan);
  return x > 0 ? (x == kInfinity ? x : finite) : special;
}

template <Single V>
inline V Log(V x) {
  return Logarithm(x,
                   [](V n, V rest) TILE_LAMBDA { return (n * kLn2High) + ((n * kLn2Low) + rest); });
}

template <Single V>
inline V Log2(V x) {
  return Logarithm(x, [](V n, V rest) TILE_LAMBDA { return (rest * kLog2OfE) + n; });
}

template <Single V>
inline V Log1p(V x) {
  const V rounded = x + 1;
  const V lost = rounded > 0 && rounded < kInfinity ? (x - (rounded - 1)) / rounded : V(0);
  return x == 0 ? x : Log(rounded) + lost;
}

// ---- Waves ----

// The sine of x plus `kQuarters` quarter turns.
template <int kQuarters, Single V>
TILE_INLINE V Wave(V x) {
  // Up to here, the whole quarter turns times the first 33 bits of pi / 2 are exact in f64.
  const auto near = Abs(x) < 0x1p20F;
  const auto wide = Convert<f64>(near ? x : V(0));
  const auto turns = Round(wide * (2 / kPi));
  const V r = Convert<f32>((wide - (turns * 0x1.921FB544p0)) - (turns * 0x1.0B4611A626331p-34));
  const auto quarter = Convert<i32>(turns) + kQuarters;
  const V sine =
      (Polynomial(r * r, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880) * (r * r * r)) + r;
  const V cosine =
      Polynomial(r * r, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  const V size = (quarter & 1) == 0 ? sine : cosine;
  const V wave = (quarter & 2) == 0 ? size : -size;
  if (!Any(Not(Holds(near)))) return wave;
  return near ? wave
              : EachLane(
                    [](f32 far) {
                      return kQuarters == 0 ? __builtin_sinf(far) : __builtin_cosf(far);
                    },
                    x);
}

template <Single V>
inline V Sin(V x) {
  return x == 0 ? x : Wave<0>(x);
}

template <Single V>
inline V Cos(V x) {
  return Wave<1>(x);
}

// ---- The error function ----

// For x that is not negative. The polynomial is a minimax fit, to 6e-8 relative, of
// erfc(x) exp(x * x) / t for x up to where erfc underflows.
template <Single V>
TILE_INLINE V Erfc(V x) {
  const V t = 1 / ((0.4F * x) + 1);
  return t * Exp(-x * x) *
         Polynomial(t, 0.225636961F, 0.226396922F, 0.202214663F, 0.192124826F, 0.0827102644F,
                    0.0837225341F, 0.0876662817F, -0.14208618F, 0.0416137917F);
}

template <Single V>
inline V Erf(V x) {
  constexpr f32 kSlope = 1.12837916709551257390F;  // 2 / sqrt(pi)
  const V small = Polynomial(x * x, kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42, kSlope / 216,
                             -kSlope / 1320, kSlope / 9360) *
                  x;
  return Abs(x) < 0.5F ? small : CopySign(1 - Erfc(Abs(x)), x);
}

template <Single V>
inline V Gelu(V x) {
  const V tail = 0.5F * Erfc(Abs(x) * static_cast<f32>(kSqrtHalf));
  return x * (x < 0 ? tail : 1 - tail);
}

// ---- In f64 ----

#define TILE_FROM_LIBRARY(Name, name)                                  \
  template <Double V>                                                  \
  inline V Name(V x) {                                                 \
    return EachLane([](f64 one) { return __builtin_##name(one); }, x); \
  }
TILE_FROM_LIBRARY(Exp, exp)
TILE_FROM_LIBRARY(Exp2, exp2)
TILE_FROM_LIBRARY(Expm1, expm1)
TILE_FROM_LIBRARY(Tanh, tanh)
TILE_FROM_LIBRARY(Log, log)
TILE_FROM_LIBRARY(Log2, log2)
TILE_FROM_LIBRARY(Log1p, log1p)
TILE_FROM_LIBRARY(Sin, sin)
TILE_FROM_LIBRARY(Cos, cos)
TILE_FROM_LIBRARY(Erf, erf)
TILE_FROM_LIBRARY(Erfc, erfc)
#undef TILE_FROM_LIBRARY

template <Double V>
inline V Gelu(V x) {
  return x * 0.5 * Erfc(-x * kSqrtHalf);
}

// ---- In either type ----

template <typename V>
inline V Power(V base, V exponent) {
  if constexpr (Single<V>) {
    return EachLane([](f32 b, f32 e) { return __builtin_powf(b, e); }, base, exponent);
  } else {
    return EachLane([](f64 b, f64 e) { return __builtin_pow(b, e); }, base, exponent);
  }
}

template <typename V>
TILE_INLINE V Rsqrt(V x) {
  return 1 / Sqrt(x);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_FUNCTIONS_H_
