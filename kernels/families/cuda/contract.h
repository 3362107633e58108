// The contract family: a semiring over two operands that each have axes of their own, then an
// epilogue. This is its main loop for the fma and mma leaves, in which all warps fill the stages
// and all multiply. Any expression can be an operand: a convolution's window is staged like a
// matrix.
//
// Its plan has what groups.h and walk.h list, and:
//
//   Monoid, Leaf    from monoids.h, and from fma.h, mma.h or block_scaled.h
//   Rows, Columns   the operands, as stage.h and fill.h describe them
//   kStages         how many steps shared memory holds

#ifndef KERNELS_FAMILIES_CUDA_CONTRACT_H_
#define KERNELS_FAMILIES_CUDA_CONTRACT_H_

#include "kernels/tile/cuda/block_scaled.h"
#include "kernels/tile/cuda/drain.h"
#include "kernels/tile/cuda/fills.h"
#include "kernels/tile/cuda/fma.h"
#include "kernels/tile/cuda/groups.h"
#include "kernels/tile/cuda/mma.h"
#include "kernels/tile/cuda/walk.h"

namespace tilepool::tile {

// Multiplies a walk's steps, while the stages of those that follow are being filled.
template <typename Plan>
TILE_INLINE void Pipeline(Plan& plan, const Walk<Plan>& walk, auto& leaf) {
  using Fills = Fills<Plan, Plan::kThreads>;
  constexpr int kAhead = Plan::kStages - 1;
  constexpr bool kCopies = Fills::Use(Delivery::kAsync);

  auto next = walk.steps();
  const typename Fills::Seats seats(plan, threadIdx.x);
  const auto fill = [&](u32 stage, bool wanted, auto meanwhile) TILE_LAMBDA {
    Fills fills(Stages<Plan>::At(stage), seats);
    if (wanted) fills.Fetch(plan, next.at(), walk.end());
    if constexpr (kCopies) CommitCopies();
    meanwhile();
    if (wanted) fills.Put();
    next.Next();
  };

  auto step = walk.steps();
  const auto multiply = [&](u32 stage) TILE_LAMBDA {
    MultiplyStep(plan, leaf, Stages<Plan>::At(stage), step.at(), walk.end());
    step.Next();
  };

  Index left = walk.count();
#pragma unroll 1
  for (int stage = 0; stage < kAhead; ++stage) fill(stage, stage < left, [] {});
#pragma unroll 1
  for (u32 stage = 0, freed = kAhead; left > 0; --left) {
    if constexpr (kAhead == 0) fill(0, true, [] {});
    if constexpr (kCopies) AwaitCopies<Greatest(kAhead - 1, 0)>();
    __syncthreads();
    if constexpr (kAhead == 0) {
      multiply(0);
      __syncthreads();
    } else {
      fill(freed, kAhead < left, [&]() TILE_LAMBDA { multiply(stage); });
      freed = stage;
      stage = stage == kAhead ? 0 : stage + 1;
    }
  }
}

template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, false>& launch) {
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    typename Plan::Leaf leaf;
    Resume(block, launch.slice, leaf);
    Pipeline(plan, Walk<Plan>(plan, launch.cube, block), leaf);
    // The chunks take the place of the stages.
    __syncthreads();
    Settle(block, launch.slice, leaf, 0,
           [&]() TILE_LAMBDA { Drain(plan, block, SharedMemory(), leaf); });
    if constexpr (!Plan::kOneTurn || !Plan::kOneBlock) __syncthreads();
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_CONTRACT_H_
