// The language's operators, where they differ from C++'s. None is undefined for any operand, even
// the junk in a lane that takes no part.

#ifndef KERNELS_TILE_ARITHMETIC_H_
#define KERNELS_TILE_ARITHMETIC_H_

#include "kernels/tile/target.h"

namespace tilepool::tile {

inline constexpr f64 kPi = 3.14159265358979323846;
inline constexpr f64 kSqrtHalf = 0.70710678118654752440;

// A condition as 0 or 1.
template <typename T>
TILE_INLINE T AsInteger(bool condition) {
  return condition ? 1 : 0;
}

template <typename T>
TILE_INLINE Line<T> AsInteger(Mask condition) {
  return Select(condition, Splat<T>(1), Splat<T>(0));
}

template <typename V>
TILE_INLINE auto IsNan(V x) {
  return x != x;
}

// Both pass NaN on.
template <typename V>
TILE_INLINE V Minimum(V a, V b) {
  const V lesser = a < b ? a : b;
  return IsNan(a) ? a : lesser;
}

template <typename V>
TILE_INLINE V Maximum(V a, V b) {
  const V greater = a > b ? a : b;
  return IsNan(a) ? a : greater;
}

// What `a + b` loses by rounding (Knuth's TwoSum), or 0 where that sum is not finite.
template <typename V>
TILE_INLINE V ErrorOfAdding(V a, V b) {
  const V sum = a + b;
  const V of_b = sum - a;
  const V error = (a - (sum - of_b)) + (b - of_b);
  return Select(Holds(IsNan(error)), V(0), error);
}

template <typename V>
TILE_INLINE V Modulo(V a, V b) {
  V rest;
  if constexpr (kIsFloat<ElementOf<V>>) {
    rest = Remainder(a, b);
    rest = rest == 0 ? CopySign(rest, b) : rest;
  } else {
    rest = a % (b == 0 || b == -1 ? V(1) : b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename V>
TILE_INLINE V FloorDivide(V a, V b) {
  if constexpr (kIsFloat<ElementOf<V>>) {
    const V quotient = CopySign(Round((a - Modulo(a, b)) / b), a / b);
    // Beside an infinite divisor of the other sign, the remainder is infinite too.
    const V finite = Abs(b) == kInfinity && Modulo(a, b) == b ? V(-1) : quotient;
    return b == 0 ? a / b : finite;
  } else {
    const V safe = b == 0 || b == -1 ? V(1) : b;
    const V toward_zero = a / safe;
    const V down = a % safe != 0 && (a < 0) != (b < 0) ? toward_zero - 1 : toward_zero;
    return safe == b ? down : Times(a, b);
  }
}

template <typename V>
inline constexpr int kTopBit = (8 * sizeof(ElementOf<V>)) - 1;

template <typename V>
TILE_INLINE V ShiftLeft(V a, V count) {
  return count < 0 || count > kTopBit<V> ? V(0) : a << (count & kTopBit<V>);
}

template <typename V>
TILE_INLINE V ShiftRight(V a, V count) {
  return a >> (count < 0 || count > kTopBit<V> ? V(kTopBit<V>) : count);
}

// The ones in the magnitude of an integer, which are summed in ever wider fields.
template <typename V>
TILE_INLINE V Popcount(V x) {
  const auto in_word = [](auto bits) TILE_LAMBDA {
    bits = bits - ((bits >> 1) & 0x55555555U);
    bits = (bits & 0x33333333U) + ((bits >> 2) & 0x33333333U);
    return (((bits + (bits >> 4)) & 0x0F0F0F0FU) * 0x01010101U) >> 24;
  };
  auto count = in_word(Convert<u32>(Abs(x)));
  if constexpr (sizeof(ElementOf<V>) == 8) count = count + in_word(Convert<u32>(Abs(x) >> 32));
  return Convert<ElementOf<V>>(count);
}

// A float as an integer in [kLow, kHigh]: truncated and saturated, with NaN as 0.
template <typename T, i64 kLow, i64 kHigh, typename V>
TILE_INLINE Like<V, T> Saturate(V x) {
  using Float = ElementOf<V>;
  const auto above = x >= static_cast<Float>(kHigh);
  const V raised = x < static_cast<Float>(kLow) ? V(static_cast<Float>(kLow)) : x;
  const Like<V, T> inside = Convert<T>(above || IsNan(x) ? V(0) : raised);
  return Select(Holds(above), Like<V, T>(static_cast<T>(kHigh)), inside);
}

// The top 24 bits of output number `position` of SplitMix64, as a fraction.
template <typename T, typename V>
TILE_INLINE Like<V, T> Random(V seed, V position) {
  Like<V, u64> z = Convert<u64>(seed) + ((Convert<u64>(position) + 1) * 0x9E3779B97F4A7C15U);
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
  return Convert<T>(Convert<i32>(z >> 40)) * static_cast<T>(0x1p-24);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_ARITHMETIC_H_
