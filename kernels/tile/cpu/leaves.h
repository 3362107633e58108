// The instructions that multiply staged operands. A leaf has:
//
//   Monoid    that it accumulates with; a **word** is as wide as its Number
//   Element   what operands are staged as: kPerWord neighbours in depth make a word
//   Row       a line of row values, as elements
//   Column    the same, for columns
//   Pack      for a float leaf, a line of words from a line of values for each neighbour
//   Multiply  a line of totals, each with the products of its lane's two words added
//   kWordsAtOnce  how much depth that takes: 1, but see matrices.h
//   kBias     if not 0, the word that rows were moved by; its products must be taken off again

#ifndef KERNELS_TILE_CPU_LEAVES_H_
#define KERNELS_TILE_CPU_LEAVES_H_

#include "kernels/tile/cpu/line.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// Sum-product, min-plus or max-plus.
template <typename M>
struct FmaLeaf {
  using Monoid = M;
  using Element = Monoid::Number;
  static constexpr int kPerWord = 1;
  static constexpr int kWordsAtOnce = 1;
  static constexpr i32 kBias = 0;

  TILE_INLINE static Line<Element> Row(Line<Element> values) { return values; }
  TILE_INLINE static Line<Element> Column(Line<Element> values) { return values; }
  TILE_INLINE static Line<Element> Pack(auto values) { return values(0); }

  TILE_INLINE static Line<Element> Multiply(Line<Element> totals, Line<Element> row,
                                            Line<Element> columns) {
    return Monoid::Combine(totals,
                           kSame<Monoid, Sum<Element>> ? Times(row, columns) : row + columns);
  }
};

// Sums of squared differences, or else of absolute ones.
template <typename T, bool kSquares>
struct DistanceLeaf : FmaLeaf<Sum<T>> {
  TILE_INLINE static Line<T> Multiply(Line<T> totals, Line<T> row, Line<T> columns) {
    const Line<T> difference = columns - row;
    return Plus(totals, kSquares ? Times(difference, difference) : Abs(difference));
  }
};

// The dot instructions are inline assembly, since immintrin.h would double the compile time.

#ifdef __AVX512BF16__
// For values that are exact in bf16. The instruction takes subnormals as 0.
struct Bf16Leaf {
  using Monoid = Sum<f32>;
  using Element = u16;
  static constexpr int kPerWord = 2;
  static constexpr int kWordsAtOnce = 1;
  static constexpr i32 kBias = 0;

  TILE_INLINE static Line<u16> Row(Line<f32> values) {
    return Convert<u16>(BitCast<u32>(values) >> 16);
  }
  TILE_INLINE static Line<u16> Column(Line<f32> values) { return Row(values); }
  // This also takes values that are not exact, and rounds them.
  TILE_INLINE static Line<f32> Pack(auto values) {
    const Line<u32> first = BitCast<u32>(values(0)) + 0x8000;
    const Line<u32> second = BitCast<u32>(values(1)) + 0x8000;
    return BitCast<f32>((first >> 16) | (second & 0xFFFF0000));
  }

  TILE_INLINE static Line<f32> Multiply(Line<f32> totals, Line<f32> row, Line<f32> columns) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(totals) : "v"(row), "v"(columns));
    return totals;
  }
};
#endif

#ifdef __AVX2__
// For processors without VNNI. Their instruction for bytes saturates, and this one does not.
struct Int16Leaf {
  using Monoid = Sum<i32>;
  using Element = u16;
  static constexpr int kPerWord = 2;
  static constexpr int kWordsAtOnce = 1;
  static constexpr i32 kBias = 0;

  TILE_INLINE static Line<u16> Row(Line<i32> values) { return Convert<u16>(values); }
  TILE_INLINE static Line<u16> Column(Line<i32> values) { return Row(values); }

  TILE_INLINE static Line<i32> Multiply(Line<i32> totals, Line<i32> row, Line<i32> columns) {
    // As one, so that the products take just the one register that the planner allows them.
    Line<i32> products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
        : "+v"(totals), "=&v"(products)
        : "v"(row), "v"(columns));
    return totals;
  }
};
#endif

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
// The instruction takes one signed and one unsigned operand. Rows that have the columns' sign are
// `kBiased`: flipping their top bit moves them by 128 into the other type.
template <bool kSignedColumns, bool kBiased>
struct Int8Leaf {
  using Monoid = Sum<i32>;
  using Element = u8;
  static constexpr int kPerWord = 4;
  static constexpr int kWordsAtOnce = 1;
  static constexpr i32 kBias = kBiased ? static_cast<i32>(0x80808080) : 0;

  TILE_INLINE static Line<u8> Row(Line<i32> values) {
    return Convert<u8>(values) ^ static_cast<u8>(kBias);
  }
  TILE_INLINE static Line<u8> Column(Line<i32> values) { return Convert<u8>(values); }

  TILE_INLINE static Line<i32> Multiply(Line<i32> totals, Line<i32> row, Line<i32> columns) {
    const Line<i32> with_sign = kSignedColumns ? columns : row;
    const Line<i32> without_sign = kSignedColumns ? row : columns;
#ifdef __AVX512VNNI__
    asm("vpdpbusd %2, %1, %0" : "+v"(totals) : "v"(without_sign), "v"(with_sign));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(totals) : "x"(without_sign), "x"(with_sign));
#endif
    return totals;
  }
};
#endif

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_LEAVES_H_
