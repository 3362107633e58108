// Transposes squares of words, a line on each side, in registers.

#ifndef KERNELS_TILE_CPU_TRANSPOSE_H_
#define KERNELS_TILE_CPU_TRANSPOSE_H_

#include "kernels/tile/cpu/memory.h"

namespace tilepool::tile {

// In each group of `kGroup` lanes: the runs of `kRun` in its first or its second half, taken from
// `a` and `b` in turn.
template <int kHalf, int kGroup, int kRun, typename Word>
TILE_INLINE Line<Word> Zip(Line<Word> a, Line<Word> b) {
  constexpr auto kSource = [](int lane) {
    const int run = lane % kGroup / kRun;
    return (lane / kGroup * kGroup) + (kHalf * kGroup / 2) + (run / 2 * kRun) + (lane % kRun) +
           (run % 2 * kLanes);
  };
  return [&]<int... kLane>(Sequence<int, kLane...>) TILE_LAMBDA {
    return __builtin_shufflevector(a, b, kSource(kLane)...);
  }(LaneNumbers());
}

// Transposes each square of `kGroup / kRun` runs on a side, whose lines are `kRun` apart.
template <int kGroup, int kRun, typename Word>
TILE_INLINE void TransposeRuns(Line<Word> (&lines)[kLanes]) {
  constexpr int kSide = kGroup / kRun;
  TILE_UNROLL
  for (int rounds = 1; rounds < kSide; rounds *= 2) {
    Line<Word> zipped[kLanes];
    TILE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const int place = i % kGroup / kRun;
      const int first = i - (place * kRun) + (place / 2 * kRun);
      const Line<Word> a = lines[first];
      const Line<Word> b = lines[first + (kGroup / 2)];
      zipped[i] = place % 2 == 0 ? Zip<0, kGroup, kRun>(a, b) : Zip<1, kGroup, kRun>(a, b);
    }
    TILE_UNROLL
    for (int i = 0; i < kLanes; ++i) lines[i] = zipped[i];
  }
}

// From the lines `read(i)`, to lines that are `pitch` words apart. It reads all before it writes.
template <typename Word>
TILE_INLINE void TransposeSquare(auto read, Word* to, i64 pitch) {
  // AVX2 has no one instruction that zips whole lines, so there each half goes by itself first.
  constexpr int kGroup = kLanes == 8 ? 4 : kLanes;
  Line<Word> lines[kLanes];
  TILE_UNROLL
  for (i64 i = 0; i < kLanes; ++i) lines[i] = read(i);
  TransposeRuns<kGroup, 1>(lines);
  TransposeRuns<kLanes, kGroup>(lines);
  TILE_UNROLL
  for (int i = 0; i < kLanes; ++i) WriteLine(to + (i * pitch), lines[i]);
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
