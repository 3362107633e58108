// The language's functions on a GPU. For a number they are CUDA's own, and for a line they go lane
// by lane.

#ifndef KERNELS_TILE_CUDA_FUNCTIONS_H_
#define KERNELS_TILE_CUDA_FUNCTIONS_H_

#include "kernels/tile/arithmetic.h"
#include "kernels/tile/erfc_fit.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TILE_FOR_LINES(Name)                                         \
  template <typename T>                                              \
  TILE_INLINE Line<T> Name(Line<T> x) {                              \
    return Lanewise([](T one) TILE_LAMBDA { return Name(one); }, x); \
  }
#define TILE_FOR_TWO_LINES(Name)                                            \
  template <typename T>                                                     \
  TILE_INLINE Line<T> Name(Line<T> a, Line<T> b) {                          \
    return Lanewise([](T x, T y) TILE_LAMBDA { return Name(x, y); }, a, b); \
  }
#define TILE_FROM_LIBRARY(Name, name)                \
  TILE_INLINE f32 Name(f32 x) { return name##f(x); } \
  TILE_INLINE f64 Name(f64 x) { return name(x); }    \
  TILE_FOR_LINES(Name)
// NOLINTEND(bugprone-macro-parentheses)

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
TILE_FROM_LIBRARY(Erfinv, erfinv)
TILE_FROM_LIBRARY(Lgamma, lgamma)  // NOLINT(concurrency-mt-unsafe): CUDA's sets no global.
TILE_FROM_LIBRARY(Trunc, trunc)
TILE_FROM_LIBRARY(Sqrt, sqrt)
TILE_FROM_LIBRARY(Rsqrt, rsqrt)
TILE_FROM_LIBRARY(Floor, floor)
TILE_FROM_LIBRARY(Ceil, ceil)

TILE_INLINE f32 Atan2(f32 y, f32 x) { return atan2f(y, x); }
TILE_INLINE f64 Atan2(f64 y, f64 x) { return atan2(y, x); }
TILE_INLINE f32 Hypot(f32 x, f32 y) { return hypotf(x, y); }
TILE_INLINE f64 Hypot(f64 x, f64 y) { return hypot(x, y); }
TILE_INLINE f32 Power(f32 base, f32 exponent) { return powf(base, exponent); }
TILE_INLINE f64 Power(f64 base, f64 exponent) { return pow(base, exponent); }

TILE_INLINE f64 Gelu(f64 x) { return x * 0.5 * Erfc(-x * kSqrtHalf); }

// The CPU's way, in under half the instructions of CUDA's erfcf.
TILE_INLINE f32 Gelu(f32 x) {
  const f32 t = QuickReciprocal(MultiplyAdd(Abs(x), static_cast<f32>(0.4 * kSqrtHalf), 1.0F));
  f32 fit = 0;
  Unroll<kErfcFit.kCount>([&](auto i) TILE_LAMBDA {
    constexpr f32 kHalf = 0.5F * kErfcFit.terms[kErfcFit.kCount - 1 - i];
    fit = i == 0 ? kHalf : MultiplyAdd(fit, t, kHalf);
  });
  const f32 tail = t * fit * QuickExp2(x * x * -0.721347520F);
  return x * (x < 0 ? tail : 1 - tail);
}

// functions.h defines it.
template <typename V>
inline V Sinc(V x);

TILE_FOR_LINES(Abs)
TILE_FOR_LINES(Round)
TILE_FOR_LINES(Gelu)
TILE_FOR_LINES(Sinc)
TILE_FOR_TWO_LINES(Atan2)
TILE_FOR_TWO_LINES(Hypot)
TILE_FOR_TWO_LINES(CopySign)
TILE_FOR_TWO_LINES(Power)
TILE_FOR_TWO_LINES(Minimum)
TILE_FOR_TWO_LINES(Maximum)
TILE_FOR_TWO_LINES(Modulo)
TILE_FOR_TWO_LINES(FloorDivide)
TILE_FOR_TWO_LINES(ShiftLeft)
TILE_FOR_TWO_LINES(ShiftRight)

#undef TILE_FROM_LIBRARY
#undef TILE_FOR_TWO_LINES
#undef TILE_FOR_LINES

template <typename T, i64 kLow, i64 kHigh, typename Float>
TILE_INLINE Line<T> Saturate(Line<Float> x) {
  return Lanewise([](Float one) TILE_LAMBDA { return Saturate<T, kLow, kHigh>(one); }, x);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_FUNCTIONS_H_
