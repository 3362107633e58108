// The mma verb on a CPU's matrix unit. It stands in for Mma, on stages whose depth is padded with
// zeros to whole AMX tiles.

#ifndef KERNELS_TILE_CPU_AMX_MMA_H_
#define KERNELS_TILE_CPU_AMX_MMA_H_

#include "kernels/tile/cpu/amx.h"
#include "kernels/tile/cpu/mma.h"

namespace tilepool::tile {

template <typename Leaf, int kRows, int kLines>
  requires(Leaf::kWordsAtOnce > 1)
struct Mma<Leaf, kRows, kLines> : UnitOf<Leaf> {
  using Word = Leaf::Monoid::Number;
  static constexpr int kColumns = kLines * kLanes;
  static constexpr int kWordsPerTurn = kLanes;

  [[gnu::noinline]] static void Multiply(const AmxTiles<const Word>& rows, const Word* panel,
                                         i64 words, i64 /*lines*/, Word* sums, i64 pitch,
                                         bool first, Prefetcher& prefetcher) {
    Prefetcher ahead = prefetcher;
    MultiplyAmxTiles<Leaf, kRows / kLanes, kLines, Word>(
        rows, AmxTilesOf<const Word, kColumns>(panel), Pieces(words, kLanes), SumsOf(sums, pitch),
        first, [&]() TILE_LAMBDA { ahead.Advance(); });
    prefetcher = ahead;
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_AMX_MMA_H_
