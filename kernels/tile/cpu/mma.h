// The mma verb on a CPU: multiplies staged rows by staged columns, a register block at a time.

#ifndef KERNELS_TILE_CPU_MMA_H_
#define KERNELS_TILE_CPU_MMA_H_

#include "kernels/tile/cpu/leaves.h"
#include "kernels/tile/cpu/prefetch.h"
#include "kernels/tile/cpu/stage.h"

namespace tilepool::tile {

// Both kinds of a register block's rows have their depth in `segments` of `words` each. What
// `Segment` returns gives a row's word at a place that `Advance` moves on.

// In a stage. Both distances are in words.
template <typename Word, i64 kPitch, i64 kWordStride>
struct StagedRows {
  static constexpr i64 segments = 1;
  const Word* first;
  i64 words;

  [[nodiscard]] TILE_INLINE StagedRows Segment(i64) const { return *this; }
  [[nodiscard]] TILE_INLINE Word At(int row, i64 word) const {
    return first[(row * kPitch) + (word * kWordStride)];
  }
  TILE_INLINE void Advance(i64 count) { first = Opaque(first + (count * kWordStride)); }
};

// Where each row's segments lie at addresses of their own.
template <typename Word, int kRows>
struct RowsInPlace {
  struct Starts {
    const u8* rows[kRows];
  };
  struct Cursor {
    Starts starts;
    u64 offset = 0;

    [[nodiscard]] TILE_INLINE Word At(int row, i64 word) const {
      Word value;
      __builtin_memcpy(&value, starts.rows[row] + offset + (word * sizeof(Word)), sizeof(Word));
      return value;
    }
    TILE_INLINE void Advance(i64 count) { offset = Opaque(offset + (count * sizeof(Word))); }
  };

  const Starts* starts;
  i64 segments;
  i64 words;

  [[nodiscard]] TILE_INLINE Cursor Segment(i64 number) const { return {.starts = starts[number]}; }
};

// A register block of `kRows` by `kLines` lines.
template <typename Leaf, int kRows, int kLines>
struct Mma {
  using Monoid = Leaf::Monoid;
  using Word = Monoid::Number;
  static constexpr int kColumns = kLines * kLanes;
  static constexpr int kWordsPerTurn = 4;  // Of the prefetcher.
  static constexpr u64 kBytesAhead = 512;  // Columns come from the second cache.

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

  // Adds a block of rows times a panel's first `lines` lines to `sums`, or with `first` sets them.
  [[gnu::noinline]] static void Multiply(const auto& block, const Word* panel, i64 words, i64 lines,
                                         Word* sums, i64 pitch, bool first, Prefetcher& ahead) {
    const auto rows = block;  // A copy stays in registers.
    if (kLines == 1 || 4 * lines >= i64{3} * kLines)
      return MultiplyLines<kLines>(rows, panel, words, sums, pitch, first, ahead);
    // A panel that is mostly padding goes line by line.
    for (i64 lane = 0; lane < lines * kLanes; lane += kLanes)
      MultiplyLines<1>(rows, panel + lane, words, sums + lane, pitch, first, ahead);
  }

 private:
  // For `kCount` of a panel's lines, from `column` on.
  template <int kCount>
  TILE_INLINE static void MultiplyLines(const auto& rows, const Word* column, i64 words, Word* sums,
                                        i64 pitch, bool first, Prefetcher& ahead) {
    Line<Word> totals[kRows][kCount];
    ForEachTotal<kCount>([&](int row, int line) TILE_LAMBDA {
      __builtin_prefetch(sums + (row * pitch) + (line * kLanes), 1);
      totals[row][line] = Leaf::kBias == 0
                              ? Monoid::Identity()
                              : ReadLine(column + (words * kColumns) + (line * kLanes));
    });

    for (i64 segment = 0; segment < rows.segments; ++segment) {
      auto place = rows.Segment(segment);
      const auto multiply = [&](auto count) TILE_LAMBDA {
        TILE_UNROLL
        for (i64 word = 0; word < count; ++word) {
          const Word* lines = column + (word * kColumns);
          TILE_UNROLL
          for (u64 byte = 0; byte < kCount * sizeof(Line<Word>); byte += kCacheLine)
            Prefetch(reinterpret_cast<u64>(lines) + kBytesAhead + byte);
          ForEachTotal<kCount>([&](int row, int line) TILE_LAMBDA {
            totals[row][line] = Leaf::Multiply(totals[row][line], Splat<Word>(place.At(row, word)),
                                               ReadLine(lines + (line * kLanes)));
          });
        }
        place.Advance(count);
        column = Opaque(column + (count * kColumns));
      };
      const Word* end = column + (rows.words * kColumns);
      for (const Word* last = end - (kWordsPerTurn * kColumns); column <= last;) {
        ahead.Advance();
        multiply(Fixed<kWordsPerTurn>());
      }
      while (column < end) multiply(Fixed<1>());
    }

    if (!first) {
      ForEachTotal<kCount>([&](int row, int line) TILE_LAMBDA {
        totals[row][line] =
            Monoid::Combine(ReadLine(sums + (row * pitch) + (line * kLanes)), totals[row][line]);
      });
    }
    ForEachTotal<kCount>([&](int row, int line) TILE_LAMBDA {
      WriteLine(sums + (row * pitch) + (line * kLanes), totals[row][line]);
    });
  }

  template <int kCount>
  TILE_INLINE static void ForEachTotal(auto visit) {
    TILE_UNROLL
    for (int i = 0; i < kRows * kCount; ++i) visit(i / kCount, i % kCount);
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_MMA_H_
