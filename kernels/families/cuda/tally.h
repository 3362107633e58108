// The order family on a GPU, for the digits of a radix sort. A cube has one chunk at a time, and a
// counter for each bin in shared memory.
//
// Its plan has lines of one lane, and:
//
//   kLineAxis, kBinAxis   of a chunk's terms, and of the values of a digit
//   Count                 the type of a count or a place
//   Term                  a digit, and whether it is kept
//   Start                 for Place: the place at which a bin starts

#ifndef KERNELS_FAMILIES_CUDA_TALLY_H_
#define KERNELS_FAMILIES_CUDA_TALLY_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/shared.h"
#include "kernels/tile/entries.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// Calls `visit(at, digit)` for a chunk's terms, a thread each and in order, with -1 for no digit.
template <typename Plan>
TILE_INLINE void ForEachDigit(Plan& plan, const Box<Plan>& box, auto visit) {
  constexpr int kAxis = Plan::kLineAxis;
  constexpr int kAtOnce = 8;  // Loads that each thread has under way.
#pragma unroll 1
  for (Index first = 0; first < box.end[kAxis]; first += kAtOnce * Plan::kThreads) {
    const auto point = [&](int repeat) TILE_LAMBDA {
      Point<Plan> at = box.begin;
      at[kAxis] = first + (repeat * Plan::kThreads) + threadIdx.x;
      return at;
    };
    int digits[kAtOnce];
    TILE_UNROLL
    for (int repeat = 0; repeat < kAtOnce; ++repeat) {
      const auto [digit, kept] = plan.Term(point(repeat), point(repeat)[kAxis] < box.end[kAxis]);
      digits[repeat] = Any(kept) ? digit[0] : -1;
    }
    TILE_UNROLL
    for (int repeat = 0; repeat < kAtOnce; ++repeat) visit(point(repeat), digits[repeat]);
  }
}

// Writes how many of each chunk's terms have each digit.
template <typename Plan>
TILE_INLINE void Tally(Plan& plan, const Launch<Plan, false>& launch) {
  constexpr int kBins = Plan::kBinAxis;
  auto* counts = static_cast<u32*>(SharedPointer());
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    for (u32 bin = threadIdx.x; bin < kDigitBins; bin += Plan::kThreads) counts[bin] = 0;
    __syncthreads();
    ForEachDigit(plan, block.box, [&](const Point<Plan>&, int digit) TILE_LAMBDA {
      if (digit >= 0) atomicAdd(counts + digit, 1U);
    });
    __syncthreads();
    Point<Plan> at = block.box.begin;
    for (at[kBins] += threadIdx.x; at[kBins] < block.box.end[kBins]; at[kBins] += Plan::kThreads)
      plan.Write(at, FirstLanes(1), Splat<typename Plan::Count>(counts[at[kBins]]))();
    __syncthreads();
  });
}

// The threads of a warp that have the same digit as this one.
TILE_INLINE u32 PeersOf(int digit) {
  u32 peers = __ballot_sync(~0U, digit >= 0);
  TILE_UNROLL
  for (int bit = 1; bit < kDigitBins; bit *= 2) {
    const u32 ones = __ballot_sync(~0U, (digit & bit) != 0);
    peers &= (digit & bit) != 0 ? ones : ~ones;
  }
  return peers;
}

// Writes each term, given the next place in its bin. A cube is one warp.
template <typename Plan>
TILE_INLINE void Place(Plan& plan, const Launch<Plan, false>& launch) {
  using Count = Plan::Count;
  constexpr int kBins = Plan::kBinAxis;
  auto* next = static_cast<Count*>(SharedPointer());
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Point<Plan> bin = block.box.begin;
    for (bin[kBins] = threadIdx.x; bin[kBins] < kDigitBins; bin[kBins] += kPlaneThreads)
      next[bin[kBins]] = plan.Start(bin, AllLanes())[0];
    __syncwarp();
    ForEachDigit(plan, block.box, [&](const Point<Plan>& at, int digit) TILE_LAMBDA {
      const u32 peers = PeersOf(digit);
      const u32 earlier = peers & ((1U << threadIdx.x) - 1);
      const Count start = digit >= 0 ? next[digit] : 0;
      __syncwarp();
      if (digit >= 0) {
        if (earlier == 0) next[digit] = start + __popc(peers);
        plan.Write(at, FirstLanes(1), Splat<Count>(start + __popc(earlier)))();
      }
      __syncwarp();
    });
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_TALLY_H_
