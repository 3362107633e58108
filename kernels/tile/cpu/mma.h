// The mma verb on a CPU: multiplies staged rows by staged columns, a register block at a time.

#ifndef KERNELS_TILE_CPU_MMA_H_
#define KERNELS_TILE_CPU_MMA_H_

#include "kernels/tile/cpu/leaves.h"
#include "kernels/tile/cpu/prefetch.h"
#include "kernels/tile/cpu/stage.h"

namespace tilepool::tile {

// Where a register block's rows are. `Pitch` is i64, or a Fixed one that the compiler can fold.
template <typename Word, typename Pitch, int kWordStride>
struct Rows {
  const void* first;
  Pitch pitch;  // From one row to the next, in bytes.

  [[nodiscard]] TILE_INLINE Word At(int row, i64 word) const {
    Word value;
    __builtin_memcpy(
        &value, static_cast<const u8*>(first) + (row * pitch) + (word * kWordStride * sizeof(Word)),
        sizeof(Word));
    return value;
  }
};

// A register block of `kRows` by `kLines` lines.
template <typename Leaf, int kRows, int kLines>
struct Mma {
  using Monoid = Leaf::Monoid;
  using Word = Monoid::Number;
  static constexpr int kColumns = kLines * kLanes;
  static constexpr int kWordsPerTurn = 4;  // Of the prefetcher.

  // Ends each of `count` panels with what the rows' bias will add to its sums, negated.
  static void NoteBias(Panels<Word, kColumns> columns, i64 count) {
    for (i64 line = 0; line < count * kLines; ++line) {
      Word* panel = columns[line / kLines] + (line % kLines * kLanes);
      Line<Word> totals = {};
      for (i64 word = 0; word < columns.words; ++word) {
        totals =
            Leaf::Multiply(totals, Splat<Word>(Leaf::kBias), ReadLine(panel + (word * kColumns)));
      }
      WriteLine(panel + (columns.words * kColumns), -totals);
    }
  }

  // Adds one block of rows times `count` panels of columns to `sums`, or with `first` sets them.
  [[gnu::noinline]] static void Multiply(auto rows, Panels<Word, kColumns> columns, i64 count,
                                         Word* sums, bool first, Prefetcher& prefetcher) {
    Prefetcher ahead = prefetcher;  // A copy stays in registers.
    const i64 pitch = count * kColumns;
    for (i64 panel = 0; panel < count; ++panel, sums += kColumns) {
      const Word* column = columns[panel];
      Line<Word> totals[kRows][kLines];
      ForEachTotal([&](int row, int line) TILE_LAMBDA {
        __builtin_prefetch(sums + (row * pitch) + (line * kLanes), 1);
        totals[row][line] = Leaf::kBias == 0
                                ? Monoid::Identity()
                                : ReadLine(column + (columns.words * kColumns) + (line * kLanes));
      });

      const auto multiply = [&](i64 word) TILE_LAMBDA {
        ForEachTotal([&](int row, int line) TILE_LAMBDA {
          totals[row][line] =
              Leaf::Multiply(totals[row][line], Splat<Word>(rows.At(row, word)),
                             ReadLine(column + (word * kColumns) + (line * kLanes)));
        });
      };
      i64 word = 0;
      for (; word + kWordsPerTurn <= columns.words; word += kWordsPerTurn) {
        ahead.Advance();
        TILE_UNROLL
        for (int i = 0; i < kWordsPerTurn; ++i) multiply(word + i);
      }
      for (; word < columns.words; ++word) multiply(word);

      if (!first) {
        ForEachTotal([&](int row, int line) TILE_LAMBDA {
          totals[row][line] =
              Monoid::Combine(ReadLine(sums + (row * pitch) + (line * kLanes)), totals[row][line]);
        });
      }
      ForEachTotal([&](int row, int line) TILE_LAMBDA {
        WriteLine(sums + (row * pitch) + (line * kLanes), totals[row][line]);
      });
    }
    prefetcher = ahead;
  }

 private:
  TILE_INLINE static void ForEachTotal(auto visit) {
    TILE_UNROLL
    for (int i = 0; i < kRows * kLines; ++i) visit(i / kLines, i % kLines);
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_MMA_H_
