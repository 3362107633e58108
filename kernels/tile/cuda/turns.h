// The named barriers by which two planes of four warps take turns. The first plane has the first.

#ifndef KERNELS_TILE_CUDA_TURNS_H_
#define KERNELS_TILE_CUDA_TURNS_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

template <bool kAreTaken>
struct Turns {
  TILE_INLINE static u32 Plane() { return threadIdx.x / 128; }

  TILE_INLINE static void Open() {
    if (Plane() == 1) Pass();
  }
  TILE_INLINE static void Await() {
    if constexpr (kAreTaken) asm volatile("bar.sync %0, 256;" ::"r"(2 + Plane()) : "memory");
  }
  TILE_INLINE static void Pass() {
    if constexpr (kAreTaken) asm volatile("bar.arrive %0, 256;" ::"r"(3 - Plane()) : "memory");
  }
  // `next` is the plane that would have the next turn.
  TILE_INLINE static void Close(u32 next) {
    if (Plane() == next) Await();
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_TURNS_H_
