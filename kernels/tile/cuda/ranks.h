// How sorted entries leave a kernel. The plan has kRankAxis and kWordAxes.

#ifndef KERNELS_TILE_CUDA_RANKS_H_
#define KERNELS_TILE_CUDA_RANKS_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/shared.h"
#include "kernels/tile/entries.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

// Writes the ranks that `box` has of the row at its start, which has `count` entries. Each
// `kThreads` neighbours share the work.
template <int kThreads, typename Plan>
TILE_INLINE void WriteRanks(Plan& plan, const Box<Plan>& box, const auto* entries, u32 count) {
  constexpr int kRank = Plan::kRankAxis;
  Point<Plan> at = box.begin;
  const auto write = [&](Index word) TILE_LAMBDA {
#pragma unroll 1
    for (at[kRank] = box.begin[kRank] + (threadIdx.x % kThreads); at[kRank] < box.end[kRank];
         at[kRank] += kThreads)
      plan.Write(at, FirstLanes(1),
                 Splat<i64>(at[kRank] < count ? entries[at[kRank]].words[word] : -1))();
  };
  if constexpr (Plan::kWordAxes.size == 0) {
    write(0);
  } else {
    constexpr int kWord = Plan::kWordAxes[0];
    for (; at[kWord] < box.end[kWord]; ++at[kWord]) write(at[kWord]);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_RANKS_H_
