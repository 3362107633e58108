// Takes a leaf's sums through the epilogue and into the result. Each warp does its own, a chunk at
// a time, so that stores are whole lines and the epilogue's code exists once.

#ifndef KERNELS_TILE_CUDA_DRAIN_H_
#define KERNELS_TILE_CUDA_DRAIN_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/settle.h"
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
  constexpr bool kOneRow = Plan::Rows::kAxes.size == 0;
  constexpr List kColumnAxes = Plan::Columns::kAxes;
  constexpr int kLineAxis = kColumnAxes.size > 0 ? kColumnAxes.Last() : -1;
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
      const u32 block_row = Leaf::WarpRow() + (number / kAcross * Leaf::kRowStride) + row;
      const u32 block_column = Leaf::PlaneColumn() + (number % kAcross * Chunk::kColumns) + column;
      const Point<Plan> at = ResultAt(block, block_row, block_column);
      const bool repeats = (kOneRow && block_row > 0) || (kLineAxis < 0 && block_column > 0);
      if (repeats || !IsInside<Plan, Plan::kResults>(at, block.box.end)) continue;
      WithLanes<Plan, kLineAxis>(at, block.box.end, [&](auto lanes) TILE_LAMBDA {
        plan.Write(at, lanes, chunk.Read(row, column))();
      });
    }
    __syncwarp();
  }
}

// The second pass of a contraction's split, for any leaf.
template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, true>& merge) {
  Merge<typename Plan::Leaf>(merge, [&](const Block<Plan>& block, const auto& leaf)
                                        TILE_LAMBDA { Drain(plan, block, leaf, SharedMemory()); });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_DRAIN_H_
