// Transposes squares of words, a line on each side, in registers.

#ifndef KERNELS_TILE_CPU_TRANSPOSE_H_
#define KERNELS_TILE_CPU_TRANSPOSE_H_

#include "kernels/tile/cpu/memory.h"

namespace tilepool::tile {

// The lanes of the first or the second halves of `a` and `b`, taken in turn.
template <int kHalf, typename Word>
TILE_INLINE Line<Word> Zip(Line<Word> a, Line<Word> b) {
  return []<int... kLane>(Line<Word> x, Line<Word> y, Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(x, y,
                                   ((kHalf * kLanes / 2) + (kLane / 2) + (kLane % 2 * kLanes))...);
  }(a, b, LaneNumbers());
}

// From the lines `read(i)`, to lines that are `pitch` words apart. It reads all before it writes.
template <typename Word>
TILE_INLINE void TransposeSquare(auto read, Word* to, i64 pitch) {
  Line<Word> lines[2][kLanes];
  TILE_UNROLL
  for (i64 i = 0; i < kLanes; ++i) lines[0][i] = read(i);
  int from = 0;
  TILE_UNROLL
  for (int rounds = 1; rounds < kLanes; rounds *= 2, from ^= 1) {
    TILE_UNROLL
    for (int i = 0; i < kLanes; i += 2) {
      lines[from ^ 1][i] = Zip<0>(lines[from][i / 2], lines[from][(i + kLanes) / 2]);
      lines[from ^ 1][i + 1] = Zip<1>(lines[from][i / 2], lines[from][(i + kLanes) / 2]);
    }
  }
  TILE_UNROLL
  for (int i = 0; i < kLanes; ++i) WriteLine(to + (i * pitch), lines[from][i]);
}

// Turns a strip of kLanes rows, `pitch` words apart, into one line for each word of their length,
// `width` words apart. Either distance may be Fixed.
template <typename Word>
[[gnu::noinline]] void TransposeStrip(const Word* strip, auto pitch, i64 words, Word* to,
                                      auto width) {
  for (i64 word = 0; word < words; word += kLanes) {
    const Word* first = strip + word;
    TransposeSquare([&](i64 i) TILE_LAMBDA { return ReadLine(first + (i * pitch)); },
                    to + (word * width), width);
  }
}

// Transposes each square of a panel where it lies.
template <i64 kWidth, typename Word>
[[gnu::noinline]] void TransposeSquares(Word* panel, i64 words) {
  for (i64 word = 0; word < words; word += kLanes) {
    for (Word* square = panel + (word * kWidth); square < panel + ((word + 1) * kWidth);
         square += kLanes) {
      TransposeSquare([&](i64 i) TILE_LAMBDA { return ReadLine(square + (i * kWidth)); }, square,
                      kWidth);
    }
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_TRANSPOSE_H_
