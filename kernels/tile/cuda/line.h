// Lines on a GPU: the neighbouring values that one thread moves in one access, each in a register.
//
// A kernel defines TILE_LANES before it includes this. Integers wrap.

#ifndef KERNELS_TILE_CUDA_LINE_H_
#define KERNELS_TILE_CUDA_LINE_H_

#include "kernels/tile/cuda/unroll.h"
#include "kernels/tile/numbers.h"

namespace tilepool::tile {

inline constexpr int kLanes = TILE_LANES;

// A number on which C++'s arithmetic is defined, and gives the bits that wrapping would.
template <typename T>
TILE_INLINE auto Wrapping(T value) {
  if constexpr (kSame<T, i32>) {
    return static_cast<u32>(value);
  } else if constexpr (kSame<T, i64>) {
    return static_cast<u64>(value);
  } else {
    return value;
  }
}

template <typename T>
struct Line {
  T lanes[kLanes] = {};

  Line() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): so that a number can be an operand.
  TILE_INLINE Line(T value) {
    TILE_UNROLL
    for (T& lane : lanes) lane = value;
  }

  TILE_INLINE T& operator[](int lane) { return lanes[lane]; }
  TILE_INLINE const T& operator[](int lane) const { return lanes[lane]; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TILE_OPERATOR(Result, sign, Operand)                                    \
  TILE_INLINE friend Line<Result> operator sign(const Line& a, const Line& b) { \
    Line<Result> result;                                                        \
    TILE_UNROLL                                                                 \
    for (int i = 0; i < kLanes; ++i)                                            \
      result[i] = static_cast<Result>(Operand(a[i]) sign Operand(b[i]));        \
    return result;                                                              \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  TILE_OPERATOR(T, +, Wrapping)
  TILE_OPERATOR(T, -, Wrapping)
  TILE_OPERATOR(T, *, Wrapping)
  TILE_OPERATOR(T, /, T)
  TILE_OPERATOR(T, %, T)
  TILE_OPERATOR(T, &, T)
  TILE_OPERATOR(T, |, T)
  TILE_OPERATOR(T, ^, T)
  TILE_OPERATOR(T, >>, T)
  TILE_OPERATOR(bool, <, T)
  TILE_OPERATOR(bool, <=, T)
  TILE_OPERATOR(bool, >=, T)
  TILE_OPERATOR(bool, ==, T)
  TILE_OPERATOR(bool, !=, T)
#undef TILE_OPERATOR
};

// Which lanes take part is told by one of three types: this, a bool for all or none, or a Mask.
struct AllLanes {};
using Mask = Line<bool>;

template <typename E>
struct Traits<Line<E>> {
  using Element = E;
  template <typename T>
  using Like = Line<T>;
};

// The line whose lanes are `value(lane)`.
TILE_INLINE auto LineOf(auto value) {
  Line<decltype(value(0))> line;
  TILE_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) line[lane] = value(lane);
  return line;
}

// Applies a function of numbers to numbers, or to each lane of lines.
template <typename V, typename... Others>
TILE_INLINE auto Lanewise(auto function, V first, Others... others) {
  if constexpr (kIsLine<V>) {
    return LineOf([&](int lane) TILE_LAMBDA { return function(first[lane], others[lane]...); });
  } else {
    return function(first, others...);
  }
}

// A float must be in the range of an integer T.
template <typename T>
TILE_INLINE auto Convert(auto value) {
  return Lanewise([](auto one) TILE_LAMBDA { return static_cast<T>(one); }, value);
}

template <typename T>
TILE_INLINE auto BitCast(auto value) {
  return Lanewise([](auto one) TILE_LAMBDA { return __builtin_bit_cast(T, one); }, value);
}

template <typename T>
TILE_INLINE Line<T> Splat(auto value) {
  return static_cast<T>(value);
}

template <typename T>
TILE_INLINE Line<T> Ramp(i64 first, i64 step = 1) {
  return LineOf([&](int lane) TILE_LAMBDA {
    return static_cast<T>(Wrapping(static_cast<T>(first)) +
                          (Wrapping(static_cast<T>(step)) * lane));
  });
}

template <typename T>
TILE_INLINE Line<T> operator-(Line<T> a) {
  return Lanewise([](T one) TILE_LAMBDA { return static_cast<T>(-Wrapping(one)); }, a);
}

template <typename T>
TILE_INLINE Line<T> operator~(Line<T> a) {
  return a ^ Line<T>(static_cast<T>(-1));
}

// What a comparison gives is a bool or a Mask already.
TILE_INLINE auto Holds(auto comparison) { return comparison; }

TILE_INLINE Mask FirstLanes(auto count) {
  return LineOf([&](int lane) TILE_LAMBDA { return lane < count; });
}

TILE_INLINE Mask MaskOf(Mask lanes) { return lanes; }
TILE_INLINE Mask MaskOf(AllLanes) { return true; }

TILE_INLINE bool Not(bool a) { return !a; }
TILE_INLINE Mask Not(Mask a) { return ~a; }

TILE_INLINE bool Any(bool lanes) { return lanes; }
TILE_INLINE bool Any(Mask lanes) {
  bool any = false;
  TILE_UNROLL
  for (const bool lane : lanes.lanes) any |= lane;
  return any;
}

TILE_INLINE auto Both(AllLanes, auto b) { return b; }
TILE_INLINE auto Both(bool a, auto b) { return decltype(b)(decltype(b)(a) & b); }
TILE_INLINE Mask Both(Mask a, auto b) { return a & b; }

template <typename V>
TILE_INLINE V Select(auto lanes, V yes, V no) {
  if constexpr (kSame<decltype(lanes), AllLanes>) {
    return yes;
  } else if constexpr (kIsLine<V>) {
    const Mask mask = lanes;
    return LineOf([&](int i) TILE_LAMBDA { return mask[i] ? yes[i] : no[i]; });
  } else {
    return lanes ? yes : no;
  }
}

// In each group of twice `kHalf` lanes, the last lane of its first half.
template <int kHalf, typename T>
TILE_INLINE Line<T> EndOfFirstHalf(Line<T> line) {
  return LineOf([&](int lane) TILE_LAMBDA { return line[(lane & -(2 * kHalf)) + kHalf - 1]; });
}

// Each lane swapped with the one whose number differs in the bit `kDistance`.
template <int kDistance, typename T>
TILE_INLINE Line<T> Exchange(Line<T> line) {
  return LineOf([&](int lane) TILE_LAMBDA { return line[lane ^ kDistance]; });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_LINE_H_
