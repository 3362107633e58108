// Lines on a CPU: one vector register of 32-bit values, or as many lanes of another type.
//
// Code that is generic in a type V takes a line or a plain number. Operators and `?:` work on both.

#ifndef KERNELS_TILE_CPU_LINE_H_
#define KERNELS_TILE_CPU_LINE_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

#ifdef __AVX512F__
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

template <typename T>
using Line = T __attribute__((ext_vector_type(kLanes)));

// Which lanes take part is told by one of three types: this, a bool for all or none, or a Mask.
struct AllLanes {};
using Mask = bool __attribute__((ext_vector_type(kLanes)));

template <typename T, T... kNumbers>
struct Sequence {};
using LaneNumbers = __make_integer_seq<Sequence, int, kLanes>;

template <typename E>
struct Traits<Line<E>> {
  using Element = E;
  template <typename T>
  using Like = Line<T>;
};

// A float must be in the range of an integer T.
template <typename T, typename V>
TILE_INLINE Like<V, T> Convert(V value) {
  if constexpr (kIsLine<V>) {
    return __builtin_convertvector(value, Line<T>);
  } else {
    return static_cast<T>(value);
  }
}

template <typename T, typename V>
TILE_INLINE Like<V, T> BitCast(V value) {
  return __builtin_bit_cast(Like<V, T>, value);
}

template <typename T>
TILE_INLINE Line<T> Splat(auto value) {
  return static_cast<Line<T>>(static_cast<T>(value));
}

template <typename T>
TILE_INLINE Line<T> Ramp(i64 first, i64 step = 1) {
  constexpr Line<T> kNumbers = []<int... kLane>(Sequence<int, kLane...>) {
    return Line<T>{kLane...};
  }(LaneNumbers());
  return (kNumbers * static_cast<T>(step)) + static_cast<T>(first);
}

// What a comparison gives, as a bool or a Mask.
TILE_INLINE bool Holds(bool comparison) { return comparison; }
template <typename T>
TILE_INLINE Mask Holds(Line<T> comparison) {
  return __builtin_convertvector(comparison, Mask);
}

TILE_INLINE Mask FirstLanes(i64 count) {
  return Holds(Ramp<i32>(0) < static_cast<i32>(Least(count, kLanes)));
}

TILE_INLINE Mask MaskOf(Mask lanes) { return lanes; }
TILE_INLINE Mask MaskOf(bool all) { return Holds(Splat<i32>(all ? -1 : 0)); }
TILE_INLINE Mask MaskOf(AllLanes) { return MaskOf(true); }

TILE_INLINE bool Not(bool a) { return !a; }
TILE_INLINE Mask Not(Mask a) { return ~a; }

TILE_INLINE bool Any(bool lanes) { return lanes; }
TILE_INLINE bool Any(Mask lanes) { return __builtin_reduce_or(lanes); }

TILE_INLINE auto Both(AllLanes, auto b) { return b; }
TILE_INLINE bool Both(bool a, bool b) { return a && b; }
TILE_INLINE Mask Both(bool a, Mask b) { return MaskOf(a) & b; }
TILE_INLINE Mask Both(Mask a, auto b) { return a & MaskOf(b); }

template <typename V>
TILE_INLINE V Select(auto lanes, V yes, V no) {
  if constexpr (kSame<decltype(lanes), AllLanes>) {
    return yes;
  } else if constexpr (kSame<V, Mask>) {
    return (MaskOf(lanes) & yes) | (~MaskOf(lanes) & no);
  } else {
    return lanes ? yes : no;
  }
}

// An f32 times 2 to the whole number n, which is at most `kMost` in size.
template <int kMost, typename V>
TILE_INLINE V Scale(V x, V n) {
#ifdef __AVX512F__
  if constexpr (kIsLine<V>) {
    asm("vscalefps %2, %1, %0" : "=v"(x) : "v"(x), "v"(n));
    return x;
  }
#endif
  // Added to this, a whole number lands in the lowest bits. In two halves it cannot overflow.
  constexpr f32 kShifter = 0x1.8p23F;
  constexpr int kBias = 127;
  if constexpr (kMost < kBias) {
    return x * BitCast<f32>(BitCast<u32>(n + (kShifter + kBias)) << 23);
  } else {
    const auto both = BitCast<u32>(n + (kShifter + (2 * kBias)));
    const auto half = both >> 1;
    return x * BitCast<f32>(half << 23) * BitCast<f32>((both - half) << 23);
  }
}

// Applies a function that is written with `?:` to a line or a number. A CPU's lines need no help.
TILE_INLINE auto Lanewise(auto function, auto value) { return function(value); }

// `function` of each lane in turn, for what has no vector form.
template <typename V, typename... Others>
TILE_INLINE V EachLane(auto function, V first, Others... others) {
  if constexpr (kIsLine<V>) {
#pragma nounroll
    for (int lane = 0; lane < kLanes; ++lane) first[lane] = function(first[lane], others[lane]...);
    return first;
  } else {
    return function(first, others...);
  }
}

// In each group of twice `kHalf` lanes, the last lane of its first half.
template <int kHalf, typename T>
TILE_INLINE Line<T> EndOfFirstHalf(Line<T> line) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(line, line, ((kLane & -(2 * kHalf)) + kHalf - 1)...);
  }(LaneNumbers());
}

// Each lane swapped with the one whose number differs in the bit `kDistance`.
template <int kDistance, typename T>
TILE_INLINE Line<T> Exchange(Line<T> line) {
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(line, line, (kLane ^ kDistance)...);
  }(LaneNumbers());
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_LINE_H_
