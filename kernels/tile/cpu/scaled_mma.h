// The mma verb for bytes that have a scale for each **group** of kByteDotTerms. A group is summed
// exactly, as integers, and then joins the float sums.

#ifndef KERNELS_TILE_CPU_SCALED_MMA_H_
#define KERNELS_TILE_CPU_SCALED_MMA_H_

#include "kernels/tile/cpu/amx.h"
#include "kernels/tile/cpu/byte_dots.h"
#include "kernels/tile/cpu/prefetch.h"

namespace tilepool::tile {

inline constexpr int kGroupWords = kByteDotTerms / 4;

// How such bytes are staged: see leaves.h.
struct ByteLeaf {
  using Monoid = Sum<i32>;
  using Element = u8;
  static constexpr int kPerWord = 4;
  static constexpr int kWordsAtOnce = 1;
  static constexpr i32 kBias = 0;

  TILE_INLINE static Line<u8> Row(Line<i32> values) { return Convert<u8>(values); }
  TILE_INLINE static Line<u8> Column(Line<i32> values) { return Row(values); }
};

// What a panel of columns has for one group, beside its words.
template <int kLines>
struct GroupOfColumns {
  Line<f32> scales[kLines];
  Line<i32> corrections[kLines];  // They take off what the rows' offset adds to the sums.
};

// A register block's operands. Rows are `kPitch` words apart, and so are their scales.
template <int kLines, i64 kPitch>
struct ScaledOperands {
  const i32* rows;
  const f32* row_scales;
  const i32* panel;
  const GroupOfColumns<kLines>* groups;
  i64 count;  // Of groups.
};

// The sum of a group's bytes in each of a line of columns, whose words are `pitch` apart.
TILE_INLINE Line<i32> SumOfGroup(const i32* columns, i64 pitch) {
  Line<i32> total = {};
  TILE_UNROLL
  for (int word = 0; word < kGroupWords; ++word)
    total = AddBytes(total, Splat<i32>(0x01010101), ReadLine(columns + (word * pitch)));
  return EndBytes(total);
}

#ifdef __AMX_TILE__
// One AMX tile of sums, whose floats stay in vector registers.
template <int kRows, int kLines, bool kCorrects>
class ScaledMma {
 public:
  static_assert(kRows == kLanes && kLines == 1);

  TILE_INLINE ScaledMma() { __builtin_ia32_tile_loadconfig(&kShapes); }
  TILE_INLINE ~ScaledMma() { __builtin_ia32_tilerelease(); }

  // Adds the block's products to `sums`, whose rows are `pitch` apart.
  template <i64 kPitch>
  [[gnu::noinline]] static void Multiply(ScaledOperands<1, kPitch> operands, f32* sums, i64 pitch,
                                         Prefetcher& ahead) {
    Line<f32> totals[kRows];
    TILE_UNROLL
    for (int row = 0; row < kRows; ++row) totals[row] = ReadLine(sums + (row * pitch));
    // A group is multiplied two turns before it is scaled, and stored in the turn between.
    Line<i32> stored[2][kRows];
    const auto turn = [&](i64 group, auto parity) TILE_LAMBDA {
      constexpr int kThis = parity.kValue;
      ahead.Advance();
      if (group < operands.count) {
        __builtin_ia32_tileloadd64(2 + kThis, operands.rows + (group * kGroupWords), kPitch * 4);
        __builtin_ia32_tileloadd64(4 + kThis, operands.panel + (group * kGroupWords * kLanes),
                                   kLanes * 4);
        __builtin_ia32_tilezero(kThis);
        __builtin_ia32_tdpbssd(kThis, 2 + kThis, 4 + kThis);
      }
      if (group > 0 && group <= operands.count)
        __builtin_ia32_tilestored64(1 - kThis, stored[1 - kThis], kLanes * 4);
      if (group < 2 || group >= operands.count + 2) return;
      const GroupOfColumns<1>& columns = operands.groups[group - 2];
      TILE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Line<i32> sum = stored[kThis][row] + (kCorrects ? columns.corrections[0] : 0);
        const f32 scale = operands.row_scales[(row * kPitch) + group - 2];
        totals[row] = Plus(totals[row], Times(Convert<f32>(sum), columns.scales[0] * scale));
      }
    };
    for (i64 group = 0; group < operands.count + 2; group += 2) {
      turn(group, Fixed<0>());
      turn(group + 1, Fixed<1>());
    }
    TILE_UNROLL
    for (int row = 0; row < kRows; ++row) WriteLine(sums + (row * pitch), totals[row]);
  }

 private:
  // Two registers each of sums, of a group of rows, and of a group of columns.
  static constexpr AmxShapes kShapes = {
      .palette = {1}, .bytes_in_a_line = {64, 64, 32, 32, 64, 64}, .lines = {16, 16, 16, 16, 8, 8}};
};

#else
// The integers fill the registers, and the floats are added in memory.
template <int kRows, int kLines, bool kCorrects>
class ScaledMma {
 public:
  template <i64 kPitch>
  [[gnu::noinline]] static void Multiply(ScaledOperands<kLines, kPitch> operands, f32* sums,
                                         i64 pitch, Prefetcher& ahead) {
    for (i64 group = 0; group < operands.count; ++group) {
      ahead.Advance();
      Line<i32> totals[kRows * kLines] = {};
      TILE_UNROLL
      for (i64 word = 0; word < kGroupWords; ++word) {
        const i32* rows = Opaque(operands.rows + (group * kGroupWords)) + word;
        const i32* columns = operands.panel + (((group * kGroupWords) + word) * kLines * kLanes);
        TILE_UNROLL
        for (i64 i = 0; i < i64{kRows} * kLines; ++i) {
          totals[i] = AddBytes(totals[i], Splat<i32>(rows[i / kLines * kPitch]),
                               ReadLine(columns + (i % kLines * kLanes)));
        }
        // Or the compiler would reorder the adds, and run out of registers.
        TILE_UNROLL
        for (Line<i32>& total : totals) asm volatile("" : "+v"(total) : : "memory");
      }
      const GroupOfColumns<kLines>& columns = operands.groups[group];
      TILE_UNROLL
      for (i64 i = 0; i < i64{kRows} * kLines; ++i) {
        const Line<i32> sum =
            EndBytes(totals[i]) + (kCorrects ? columns.corrections[i % kLines] : 0);
        const Line<f32> scales =
            columns.scales[i % kLines] * operands.row_scales[(i / kLines * kPitch) + group];
        f32* place = sums + (i / kLines * pitch) + (i % kLines * kLanes);
        WriteLine(place, Plus(ReadLine(place), Times(Convert<f32>(sum), scales)));
      }
    }
  }
};
#endif

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_SCALED_MMA_H_
