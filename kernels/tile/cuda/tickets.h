// Deals out a launch's cubes among thread blocks that stay. Each takes the next when it is nearly
// done with its last, so walks of different lengths even out, and one tile's stages arrive while
// the last one's results leave. The plan has:
//
//   kDealtBatches   0 if each thread block has one cube. Else how many batches the L2 cache holds

#ifndef KERNELS_TILE_CUDA_TICKETS_H_
#define KERNELS_TILE_CUDA_TICKETS_H_

#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/walk.h"

namespace tilepool::tile {

template <typename Plan>
class Tickets {
 public:
  // Every thread must make it. Shared memory has two pairs of barriers at `room`, then two words.
  TILE_INLINE explicit Tickets(u32 room) : ring_(room), words_(room + Ring<2>::kBytes) {
    if constexpr (Plan::kDealtBatches > 0) ring_.Initialize(1, Plan::kThreads / kPlaneThreads);
  }

  // Calls `visit(block)`, in the same way in all threads.
  template <bool kIsFiller>
  TILE_INLINE void ForEachBlock(const Launch<Plan, false>& launch, auto visit) {
    if constexpr (Plan::kDealtBatches == 0) {
      launch.cube.ForEachBlock(visit);
    } else {
      const auto cubes = static_cast<u32>(launch.slice.cubes.size());
#pragma unroll 1
      for (u32 ticket = blockIdx.x; ticket < cubes;
           ticket = Uniform(cubes == gridDim.x ? cubes : Next<kIsFiller>(launch.slice, cubes)))
        launch.cube.Other(CubeOf(ticket, cubes, launch.cube.tiles_across())).ForEachBlock(visit);
    }
  }

 private:
  // The first filler draws it. Each cube is followed by one draw, so the count ends at 0 again.
  template <bool kIsFiller>
  TILE_INLINE u32 Next(const Slice& slice, u32 cubes) {
    const u32 word = words_ + (4 * ring_.stage());
    if (kIsFiller && threadIdx.x == Plan::kMergeThreads) {
      const u32 drawn = atomicInc(static_cast<u32*>(PointerTo(slice.tickets)), cubes - 1);
      ring_.AwaitEmpty();
      WriteShared(word, Bits<4>{{gridDim.x + drawn}});
      ring_.full().Arrive();
    }
    __syncwarp();
    ring_.AwaitFull();
    const u32 ticket = ReadSharedWord(word);
    __syncwarp();
    ring_.empty().ArriveAsWarp();
    ring_.Next();
    return ticket;
  }

  // A batch's first tiles are its longest. So the first of several batches go before the second of
  // any, and a launch ends with short ones.
  TILE_INLINE static u32 CubeOf(u32 ticket, u32 cubes, u32 tiles) {
    const u32 batches = cubes / tiles;
    if (ticket >= batches * tiles) return ticket;
    const u32 groups = ((batches - 1) / Plan::kDealtBatches) + 1;
    const u32 place = Swizzled(ticket, tiles, batches, ((batches - 1) / groups) + 1);
    return (place % batches * tiles) + (place / batches);
  }

  Ring<2> ring_;
  u32 words_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_TICKETS_H_
