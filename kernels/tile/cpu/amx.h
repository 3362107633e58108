// Intel's matrix unit, AMX. Its eight registers each hold an **AMX tile**: 16 lines of words. One
// instruction multiplies a tile of rows, by depth, with a tile of columns, by width.

#ifndef KERNELS_TILE_CPU_AMX_H_
#define KERNELS_TILE_CPU_AMX_H_

#include "kernels/tile/cpu/leaves.h"

namespace tilepool::tile {

// AMX tiles in memory. The distances are in words.
template <typename Word>
struct AmxTiles {
  Word* first;
  i64 pitch;   // From line to line.
  i64 beside;  // To the tile of the next 16 rows or columns.
  i64 deeper;  // To that of the next 16 words of depth, or for sums, of the next 16 rows.
};

// Of rows that lie `pitch` words apart, each along its depth.
template <typename Word>
TILE_INLINE AmxTiles<Word> AmxTilesOf(Word* first, i64 pitch) {
  return {.first = first, .pitch = pitch, .beside = kLanes * pitch, .deeper = kLanes};
}

// Of a panel that has `kWidth` words for each word of depth.
template <typename Word, i64 kWidth>
TILE_INLINE AmxTiles<Word> AmxTilesOf(Word* panel) {
  return {.first = panel, .pitch = kWidth, .beside = kLanes, .deeper = kLanes * kWidth};
}

// Of rows of sums that lie `pitch` words apart.
template <typename Word>
TILE_INLINE AmxTiles<Word> SumsOf(Word* first, i64 pitch) {
  return {.first = first, .pitch = pitch, .beside = kLanes, .deeper = kLanes * pitch};
}

// The shapes of the unit's registers, as ldtilecfg takes them.
struct alignas(64) AmxShapes {
  u8 palette[16];
  u16 bytes_in_a_line[16];
  u8 lines[16];
};

// Has the unit for as long as it lives, if the leaf needs it. A thread that kept it would save
// 8 KiB at every switch.
template <typename Leaf>
class UnitOf {};

#ifdef __AMX_TILE__
// A leaf for it has, in place of Multiply, Add: the sums in one register gain the products of two.
struct Bf16MatrixLeaf : Bf16Leaf {
  static constexpr int kWordsAtOnce = kLanes;

  template <int kSums, int kRows, int kColumns>
  TILE_INLINE static void Add() {
    __builtin_ia32_tdpbf16ps(kSums, kRows, kColumns);
  }
};

template <bool kSignedRows, bool kSignedColumns>
struct Int8MatrixLeaf : Int8Leaf<kSignedColumns, false> {
  static constexpr int kWordsAtOnce = kLanes;

  template <int kSums, int kRows, int kColumns>
  TILE_INLINE static void Add() {
    if constexpr (kSignedRows && kSignedColumns) __builtin_ia32_tdpbssd(kSums, kRows, kColumns);
    if constexpr (kSignedRows && !kSignedColumns) __builtin_ia32_tdpbsud(kSums, kRows, kColumns);
    if constexpr (!kSignedRows && kSignedColumns) __builtin_ia32_tdpbusd(kSums, kRows, kColumns);
    if constexpr (!kSignedRows && !kSignedColumns) __builtin_ia32_tdpbuud(kSums, kRows, kColumns);
  }
};

template <typename Leaf>
  requires(Leaf::kWordsAtOnce > 1)
class UnitOf<Leaf> {
 public:
  TILE_INLINE UnitOf() { __builtin_ia32_tile_loadconfig(&kShapes); }
  TILE_INLINE ~UnitOf() { __builtin_ia32_tilerelease(); }

 private:
  static constexpr AmxShapes kShapes = {.palette = {1},
                                        .bytes_in_a_line = {64, 64, 64, 64, 64, 64, 64, 64},
                                        .lines = {16, 16, 16, 16, 16, 16, 16, 16}};
};
#endif

// Adds up to 2 tiles of rows times up to 2 of columns to `sums`, or with `first` sets them. It
// goes `depth` tiles deep, and calls `between()` after each.
template <typename Leaf, int kRows, int kColumns, typename Word>
TILE_INLINE void MultiplyAmxTiles(AmxTiles<const Word> rows, AmxTiles<const Word> columns,
                                  i64 depth, AmxTiles<Word> sums, bool first, auto between) {
  // Registers 0 to 3 have the sums, 4 and 5 the rows, and 6 and 7 the columns.
  const auto each_sum = [&](auto visit) TILE_LAMBDA {
    [&]<int... kSum>(Sequence<int, kSum...>) TILE_LAMBDA {
      (visit(Fixed<kSum>(),
             sums.first + (kSum / kColumns * sums.deeper) + (kSum % kColumns * sums.beside)),
       ...);
    }(__make_integer_seq<Sequence, int, kRows * kColumns>());
  };
  each_sum([&](auto sum, const Word* place) TILE_LAMBDA {
    if (first) {
      __builtin_ia32_tilezero(sum.kValue);
    } else {
      __builtin_ia32_tileloadd64(sum.kValue, place, sums.pitch * 4);
    }
  });
  for (; depth > 0; --depth, rows.first += rows.deeper, columns.first += columns.deeper) {
    each_sum([&](auto sum, const Word*) TILE_LAMBDA {
      constexpr int kRow = sum.kValue / kColumns;
      constexpr int kColumn = sum.kValue % kColumns;
      if constexpr (kColumn == 0)
        __builtin_ia32_tileloadd64(4 + kRow, rows.first + (kRow * rows.beside), rows.pitch * 4);
      // Columns go by once for each block of rows, so they need not stay in the nearest cache.
      if constexpr (kRow == 0) {
        __builtin_ia32_tileloaddt164(6 + kColumn, columns.first + (kColumn * columns.beside),
                                     columns.pitch * 4);
      }
      Leaf::template Add<sum.kValue, 4 + kRow, 6 + kColumn>();
    });
    between();
  }
  each_sum([&](auto sum, Word* place)
               TILE_LAMBDA { __builtin_ia32_tilestored64(sum.kValue, place, sums.pitch * 4); });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_AMX_H_
