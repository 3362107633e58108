// The number types of kernels, under the names that formulas use.
//
// Like all of tile/ and families/, this is compiled at run time and includes no standard header.

#ifndef KERNELS_TILE_NUMBERS_H_
#define KERNELS_TILE_NUMBERS_H_

namespace tilepool::tile {

using f64 = double;
using f32 = float;
// NOLINTBEGIN(google-runtime-int)
using i64 = long;
using i32 = int;
using i16 = short;
using i8 = signed char;
using u64 = unsigned long;
using u32 = unsigned;
using u16 = unsigned short;
using u8 = unsigned char;
// NOLINTEND(google-runtime-int)
static_assert(sizeof(i64) == 8);

template <typename A, typename B>
inline constexpr bool kSame = false;
template <typename A>
inline constexpr bool kSame<A, A> = true;

// A number that is part of a type.
template <i64 kNumber>
struct Fixed {
  static constexpr i64 kValue = kNumber;
  constexpr operator i64() const { return kNumber; }  // NOLINT(google-explicit-constructor)
};

template <typename T>
inline constexpr bool kIsFloat = kSame<T, f32> || kSame<T, f64>;

// Of a plain number. Each target specialises it for its lines.
template <typename V>
struct Traits {
  using Element = V;
  template <typename T>
  using Like = T;
};

template <typename V>
using ElementOf = Traits<V>::Element;

// A line of T if V is a line, and otherwise T.
template <typename V, typename T>
using Like = Traits<V>::template Like<T>;

template <typename V>
inline constexpr bool kIsLine = !kSame<V, ElementOf<V>>;

inline constexpr i64 kLargestI64 = 0x7FFF'FFFF'FFFF'FFFF;
inline constexpr f32 kInfinity = __builtin_bit_cast(f32, 0x7F80'0000);
inline constexpr f32 kNan = __builtin_bit_cast(f32, 0x7FC0'0000);

constexpr i64 Least(i64 a, i64 b) { return a < b ? a : b; }
constexpr i64 Greatest(i64 a, i64 b) { return a < b ? b : a; }

// How many pieces of `size` it takes to cover `count`.
constexpr i64 Pieces(i64 count, i64 size) { return (count + size - 1) / size; }

}  // namespace tilepool::tile

// For what must melt into its caller, so that lines stay in registers.
#define TILE_INLINE __attribute__((always_inline)) inline
#define TILE_LAMBDA __attribute__((always_inline))
#define TILE_UNROLL _Pragma("unroll")

#endif  // KERNELS_TILE_NUMBERS_H_
