// The arithmetic that a GPU has instructions for, on plain numbers. functions.h extends it to
// lines.

#ifndef KERNELS_TILE_CUDA_MATH_H_
#define KERNELS_TILE_CUDA_MATH_H_

#include "kernels/tile/cuda/line.h"

namespace tilepool::tile {

template <typename V>
TILE_INLINE V Times(V a, V b) {
  return static_cast<V>(Wrapping(a) * Wrapping(b));
}

template <typename V>
TILE_INLINE V Plus(V a, V b) {
  return static_cast<V>(Wrapping(a) + Wrapping(b));
}

// `a * b + c`, rounded once. Kernels are compiled so that nothing else is fused.
TILE_INLINE f32 MultiplyAdd(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
TILE_INLINE f64 MultiplyAdd(f64 a, f64 b, f64 c) { return fma(a, b, c); }
TILE_INLINE i32 MultiplyAdd(i32 a, i32 b, i32 c) { return Plus(Times(a, b), c); }
TILE_INLINE i64 MultiplyAdd(i64 a, i64 b, i64 c) { return Plus(Times(a, b), c); }

TILE_INLINE f32 Abs(f32 x) { return fabsf(x); }
TILE_INLINE f64 Abs(f64 x) { return fabs(x); }
TILE_INLINE i32 Abs(i32 x) { return x < 0 ? Times(x, -1) : x; }
TILE_INLINE i64 Abs(i64 x) { return x < 0 ? Times<i64>(x, -1) : x; }

TILE_INLINE f32 CopySign(f32 size, f32 sign) { return copysignf(size, sign); }
TILE_INLINE f64 CopySign(f64 size, f64 sign) { return copysign(size, sign); }

// With the sign of `a`.
TILE_INLINE f32 Remainder(f32 a, f32 b) { return fmodf(a, b); }
TILE_INLINE f64 Remainder(f64 a, f64 b) { return fmod(a, b); }

TILE_INLINE f32 Round(f32 x) { return rintf(x); }
TILE_INLINE f64 Round(f64 x) { return rint(x); }

// These are within 2 units in the last place of their operands' exact results, and take subnormal
// numbers as 0.
TILE_INLINE f32 QuickExp2(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
TILE_INLINE f32 QuickReciprocal(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
// Its error also grows with x, as the effect of x's own rounding does.
TILE_INLINE f32 QuickExp(f32 x) { return QuickExp2(x * 1.44269504F); }

TILE_INLINE f32 FromHalf(u16 half) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

TILE_INLINE u16 ToHalf(f32 value) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

#if __CUDA_ARCH__ >= 800
// These two pass NaN on.
TILE_INLINE f32 Minimum(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

TILE_INLINE f32 Maximum(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// Rounds to bf16 or else to f16, two lanes at a time.
template <bool kBf16>
TILE_INLINE Line<u16> ToPairs(Line<f32> values) {
  Line<u16> raw;
  TILE_UNROLL
  for (int i = 0; i + 1 < kLanes; i += 2) {
    u32 pair;
    if constexpr (kBf16) {
      asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(values[i]), "f"(values[i + 1]));
    } else {
      asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(values[i]), "f"(values[i + 1]));
    }
    raw[i] = pair;
    raw[i + 1] = pair >> 16;
  }
  return raw;
}
#endif

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_MATH_H_
