// Takes a leaf's sums through the epilogue and into the result. Each warp does its own, a chunk at
// a time, so that stores are whole lines and the epilogue's code exists once.

#ifndef KERNELS_TILE_CUDA_DRAIN_H_
#define KERNELS_TILE_CUDA_DRAIN_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/sums.h"

namespace tilepool::tile {

// The point of a block's result, by its row and column.
template <typename Plan>
TILE_INLINE Point<Plan> ResultAt(const Block<Plan>& block, u32 row, u32 column) {
  return Moved<Plan::Columns::kAxes, Plan::kBlock>(
      Moved<Plan::Rows::kAxes, Plan::kBlock>(block.box.begin, row), column);
}

// `chunks` is shared memory with room for one of each warp.
template <typename Plan, typename Leaf>
TILE_INLINE void Drain(Plan& plan, const Block<Plan>& block, const Leaf& leaf, u32 chunks) {
  using Chunk = Chunk<typename Leaf::Number>;
  constexpr int kAcross = Leaf::kColumns / Chunk::kColumns;
  constexpr int kChunks = Leaf::kRows / Chunk::kRows * kAcross;
  constexpr u32 kLinesPerRow = Chunk::kColumns / kLanes;
  const Chunk chunk{.base = chunks + (threadIdx.x / kPlaneThreads * Chunk::kBytes)};

#pragma unroll 1
  for (u32 number = 0; number < kChunks; ++number) {
    Unroll<kChunks>([&](auto which) TILE_LAMBDA {
      if (number == which) leaf.Scatter(which, chunk);
    });
    __syncwarp();
#pragma unroll 1
    for (u32 line = threadIdx.x % kPlaneThreads; line < Chunk::kRows * kLinesPerRow;
         line += kPlaneThreads) {
      const u32 row = line / kLinesPerRow;
      const u32 column = line % kLinesPerRow * kLanes;
      const Point<Plan> at =
          ResultAt(block, Leaf::WarpRow() + (number / kAcross * Leaf::kRowStride) + row,
                   Leaf::PlaneColumn() + (number % kAcross * Chunk::kColumns) + column);
      if (!IsInside<Plan, Plan::kResults>(at, block.box.end)) continue;
      WithLanes<Plan, Plan::Columns::kAxes.Last()>(at, block.box.end, [&](auto lanes) TILE_LAMBDA {
        plan.Write(at, lanes, chunk.Read(row, column))();
      });
    }
    __syncwarp();
  }
}

// Starts a block where an earlier slice left it.
template <typename Plan>
TILE_INLINE void Resume(const Block<Plan>& block, const Slice& slice, auto& leaf) {
  if (!block.first) leaf.Add(slice.carry, blockIdx.x);
}

// Puts the sums aside if they are not complete, and otherwise calls `drain`.
template <typename Plan>
TILE_INLINE void Settle(const Block<Plan>& block, const Slice& slice, const auto& leaf,
                        auto drain) {
  if (!block.last) {
    leaf.Save(slice.carry, blockIdx.x);
  } else if constexpr (Plan::kSplits) {
    leaf.Save(slice.partials, block.partial);
  } else {
    drain();
  }
}

// The second pass of a split, for any leaf. It adds the partial sums in order.
template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, true>& merge) {
  merge.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    typename Plan::Leaf leaf;
#pragma unroll 1
    for (i64 i = 0; i < block.partials; ++i)
      leaf.Add(merge.slice.partials, block.partial + (i * block.partial_stride));
    Drain(plan, block, leaf, SharedMemory());
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_DRAIN_H_
