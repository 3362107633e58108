// The arithmetic that a CPU has instructions for. Its kernels are compiled so that integers wrap.

#ifndef KERNELS_TILE_CPU_MATH_H_
#define KERNELS_TILE_CPU_MATH_H_

#include "kernels/tile/cpu/line.h"

namespace tilepool::tile {

// A product and a sum that may be fused into one multiply-add. No other operators are.
template <typename V>
TILE_INLINE V Times(V a, V b) {
#pragma clang fp contract(fast)
  return a * b;
}

template <typename V>
TILE_INLINE V Plus(V a, V b) {
#pragma clang fp contract(fast)
  return a + b;
}

template <typename V>
TILE_INLINE V Abs(V x) {
  return __builtin_elementwise_abs(x);
}

template <typename V>
TILE_INLINE V CopySign(V size, V sign) {
  return __builtin_elementwise_copysign(size, sign);
}

template <typename V>
TILE_INLINE V Floor(V x) {
  return __builtin_elementwise_floor(x);
}

template <typename V>
TILE_INLINE V Ceil(V x) {
  return __builtin_elementwise_ceil(x);
}

template <typename V>
TILE_INLINE V Trunc(V x) {
  return __builtin_elementwise_trunc(x);
}
template <typename V>
TILE_INLINE V Round(V x) {
  return __builtin_elementwise_rint(x);
}

template <typename V>
TILE_INLINE V Sqrt(V x) {
  return __builtin_elementwise_sqrt(x);
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// With no mask registers, the general forms take four instructions and these three. A comparison
// that holds is all ones, which is a NaN.
TILE_INLINE Line<f32> Minimum(Line<f32> a, Line<f32> b) {
  return BitCast<f32>(BitCast<i32>(a < b ? a : b) | (a != a));
}

TILE_INLINE Line<f32> Maximum(Line<f32> a, Line<f32> b) {
  return BitCast<f32>(BitCast<i32>(a > b ? a : b) | (a != a));
}
#endif

// Of floats, with the sign of `a`.
template <typename V>
TILE_INLINE V Remainder(V a, V b) {
  return EachLane([](f64 x, f64 y) { return static_cast<ElementOf<V>>(__builtin_fmod(x, y)); }, a,
                  b);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_MATH_H_
