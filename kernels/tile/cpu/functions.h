// The language's float functions on a CPU, for lines and plain numbers alike.
//
// In f32 they are polynomials, good to a few units in the last place; the series are Taylor's
// unless a comment says otherwise. In f64 they are the C library's, a lane at a time.

#ifndef KERNELS_TILE_CPU_FUNCTIONS_H_
#define KERNELS_TILE_CPU_FUNCTIONS_H_

#include "kernels/tile/arithmetic.h"
#include "kernels/tile/erfc_fit.h"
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
TILE_INLINE V Polynomial(V x, ElementOf<V> first, auto... rest) {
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

// Half of e to the x, where the whole may be too large.
template <Single V>
TILE_INLINE V HalfExp(V x) {
  const V root = Exp(x * 0.5F);
  return root * 0.5F * root;
}

template <Single V>
inline V Sinh(V x) {
  const V half = HalfExp(Abs(x));
  const V small =
      (Polynomial(x * x, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880) * (x * x * x)) + x;
  return CopySign(Abs(x) < 1 ? small : half - (0.25F / half), x);
}

template <Single V>
inline V Cosh(V x) {
  const V half = HalfExp(Abs(x));
  return half + (0.25F / half);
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
inline V Log10(V x) {
  // In f64, so that the powers of ten come out whole.
  return Logarithm(x, [](V n, V rest) TILE_LAMBDA {
    return Convert<f32>((Convert<f64>(n) * 0.30102999566398120) +
                        (Convert<f64>(rest) * 0.43429448190325183));
  });
}

template <Single V>
inline V Log1p(V x) {
  const V rounded = x + 1;
  const V lost = rounded > 0 && rounded < kInfinity ? (x - (rounded - 1)) / rounded : V(0);
  return x == 0 ? x : Log(rounded) + lost;
}

// Beside 1 and past this, x is all that counts, and its square may be too large.
inline constexpr f32 kFarFromOne = 0x1p16F;

template <Single V>
inline V Asinh(V x) {
  const V size = Abs(x);
  const auto far = size > kFarFromOne;
  const V near = size + (x * x / (1 + Sqrt(1 + (x * x))));
  return CopySign(Log1p(far ? size - 1 : near) + (far ? V(kLn2) : V(0)), x);
}

template <Single V>
inline V Acosh(V x) {
  const V over = x - 1;
  const auto far = x > kFarFromOne;
  const V result = Log1p(far ? over : over + Sqrt(over * (x + 1))) + (far ? V(kLn2) : V(0));
  return x < 1 ? V(kNan) : result;
}

template <Single V>
inline V Atanh(V x) {
  const V size = Abs(x);
  return size > 1 ? V(kNan) : CopySign(0.5F * Log1p(2 * size / (1 - size)), x);
}

// ---- Waves ----

// `join(quarter, sine, cosine)`, where x is that many quarter turns and an angle that has those.
// `exact` is for the lanes that are too far from 0.
template <Single V>
TILE_INLINE V Wave(V x, auto join, auto exact) {
  // Up to here, the whole quarter turns times the first 33 bits of pi / 2 are exact in f64.
  const auto near = Abs(x) < 0x1p20F;
  const auto wide = Convert<f64>(near ? x : V(0));
  const auto turns = Round(wide * (2 / kPi));
  const V r = Convert<f32>((wide - (turns * 0x1.921FB544p0)) - (turns * 0x1.0B4611A626331p-34));
  const V sine =
      (Polynomial(r * r, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880) * (r * r * r)) + r;
  const V cosine =
      Polynomial(r * r, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  const V wave = join(Convert<i32>(turns), sine, cosine);
  if (!Any(Not(Holds(near)))) return wave;
  return near ? wave : EachLane(exact, x);
}

template <Single V>
TILE_INLINE V SineInQuarter(Like<V, i32> quarter, V sine, V cosine) {
  const V size = (quarter & 1) == 0 ? sine : cosine;
  return (quarter & 2) == 0 ? size : -size;
}

template <Single V>
inline V Sin(V x) {
  return x == 0 ? x : Wave(x, SineInQuarter<V>, [](f32 far) { return __builtin_sinf(far); });
}

template <Single V>
inline V Cos(V x) {
  const auto join = [](auto quarter, V sine, V cosine)
                        TILE_LAMBDA { return SineInQuarter(quarter + 1, sine, cosine); };
  return Wave(x, join, [](f32 far) { return __builtin_cosf(far); });
}

template <Single V>
inline V Tan(V x) {
  const auto join = [](auto quarter, V sine, V cosine) TILE_LAMBDA {
    return ((quarter & 1) == 0 ? sine : -cosine) / ((quarter & 1) == 0 ? cosine : sine);
  };
  return x == 0 ? x : Wave(x, join, [](f32 far) { return __builtin_tanf(far); });
}

// ---- Angles. Their polynomials are minimax fits, to 2e-8 relative. ----

inline constexpr f32 kQuarterTurn = kPi / 2;

template <Single V>
inline V Atan2(V y, V x) {
  const auto steep = Abs(y) > Abs(x);
  const V slope = (steep ? Abs(x) : Abs(y)) / (steep ? Abs(y) : Abs(x));
  // Two zeros, or two infinities, have no quotient.
  const V t = Abs(x) == Abs(y) ? (x == 0 ? V(0) : V(1)) : slope;
  const V flat = (Polynomial(t * t, -0.333330733F, 0.199926194F, -0.142036443F, 0.106409332F,
                             -0.0750429274F, 0.042691498F, -0.0160686158F, 0.00284988633F) *
                  (t * t * t)) +
                 t;
  const V right = steep ? kQuarterTurn - flat : flat;
  return CopySign(BitCast<i32>(x) < 0 ? (2 * kQuarterTurn) - right : right, y);
}

template <Single V>
inline V Atan(V x) {
  return Atan2(x, V(1));
}

// The arcsine of |x| if that is at most a half, and otherwise half of its arccosine.
template <Single V>
TILE_INLINE V SmallAngle(V x) {
  const V square = Abs(x) > 0.5F ? (1 - Abs(x)) * 0.5F : x * x;
  const V sine = Abs(x) > 0.5F ? Sqrt(square) : Abs(x);
  return (Polynomial(square, 0.166667901F, 0.0749443477F, 0.0455501845F, 0.0238581734F,
                     0.0426356357F) *
          (square * sine)) +
         sine;
}

template <Single V>
inline V Asin(V x) {
  const V small = SmallAngle(x);
  return CopySign(Abs(x) > 0.5F ? kQuarterTurn - (2 * small) : small, x);
}

template <Single V>
inline V Acos(V x) {
  const V small = SmallAngle(x);
  const V steep = x > 0 ? 2 * small : 2 * (kQuarterTurn - small);
  return Abs(x) > 0.5F ? steep : kQuarterTurn - CopySign(small, x);
}

// ---- The error function ----

// erfc of an x that is not negative, given exp(-x * x).
template <Single V>
TILE_INLINE V Tail(V x, V bell) {
  const V t = 1 / ((0.4F * x) + 1);
  constexpr const f32* kFit = kErfcFit.terms;
  return t * bell *
         Polynomial(t, kFit[0], kFit[1], kFit[2], kFit[3], kFit[4], kFit[5], kFit[6], kFit[7],
                    kFit[8]);
}

template <Single V>
inline V Erf(V x) {
  constexpr f32 kSlope = 1.12837916709551257390F;  // 2 / sqrt(pi)
  const V small = Polynomial(x * x, kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42, kSlope / 216,
                             -kSlope / 1320, kSlope / 9360) *
                  x;
  return Abs(x) < 0.5F ? small : CopySign(1 - Tail(Abs(x), Exp(-x * x)), x);
}

template <Single V>
inline V Erfc(V x) {
  // The exponential would magnify the rounding of x * x. That of its first 12 bits is exact.
  const V size = Minimum(Abs(x), V(11));
  const V high = BitCast<f32>(BitCast<u32>(size) & 0xFFFFF000);
  const V bell = Exp(-high * high);
  const V tail = Tail(size, (bell * SmallExpm1((high - size) * (high + size))) + bell);
  return x < 0 ? 2 - tail : tail;
}

template <Single V>
inline V Gelu(V x) {
  const V size = Abs(x) * static_cast<f32>(kSqrtHalf);
  const V tail = 0.5F * Tail(size, Exp(-size * size));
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
TILE_FROM_LIBRARY(Tan, tan)
TILE_FROM_LIBRARY(Asin, asin)
TILE_FROM_LIBRARY(Acos, acos)
TILE_FROM_LIBRARY(Atan, atan)
TILE_FROM_LIBRARY(Sinh, sinh)
TILE_FROM_LIBRARY(Cosh, cosh)
TILE_FROM_LIBRARY(Asinh, asinh)
TILE_FROM_LIBRARY(Acosh, acosh)
TILE_FROM_LIBRARY(Atanh, atanh)
TILE_FROM_LIBRARY(Log10, log10)
TILE_FROM_LIBRARY(Erf, erf)
TILE_FROM_LIBRARY(Erfc, erfc)
#undef TILE_FROM_LIBRARY

template <Double V>
inline V Gelu(V x) {
  return x * 0.5 * Erfc(-x * kSqrtHalf);
}

template <Double V>
inline V Atan2(V y, V x) {
  return EachLane([](f64 rise, f64 run) { return __builtin_atan2(rise, run); }, y, x);
}

// ---- In either type ----

template <typename V>
TILE_INLINE V Rsqrt(V x) {
  return 1 / Sqrt(x);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_FUNCTIONS_H_
