// The number types of kernels, under the names that formulas use.
//
// Like all of tile/ and families/, this is compiled at run time and includes no standard header.

#ifndef KERNELS_TILE_NUMBERS_H_
#define KERNELS_TILE_NUMBERS_H_

namespace tilepool::tile {

using f64 = double;
using f32 = float;
using i64 = __INT64_TYPE__;
using i32 = __INT32_TYPE__;
using i16 = __INT16_TYPE__;
using i8 = __INT8_TYPE__;
using u64 = __UINT64_TYPE__;
using u32 = __UINT32_TYPE__;
using u16 = __UINT16_TYPE__;
using u8 = __UINT8_TYPE__;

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

inline constexpr f32 kInfinity = __builtin_huge_valf();
inline constexpr f32 kNan = __builtin_nanf("");

constexpr i64 Least(i64 a, i64 b) { return a < b ? a : b; }
constexpr i64 Greatest(i64 a, i64 b) { return a < b ? b : a; }

// How many pieces of `size` it takes to cover `count`.
constexpr i64 Pieces(i64 count, i64 size) { return (count + size - 1) / size; }

}  // namespace tilepool::tile

// For what must melt into its caller, so that lines stay in registers.
#define TILE_INLINE [[gnu::always_inline]] inline
#define TILE_LAMBDA __attribute__((always_inline))
#define TILE_UNROLL _Pragma("unroll")

#endif  // KERNELS_TILE_NUMBERS_H_
