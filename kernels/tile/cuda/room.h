// What things take of shared memory. Kernels lay it out with these, and the planner sizes it.

#ifndef KERNELS_TILE_CUDA_ROOM_H_
#define KERNELS_TILE_CUDA_ROOM_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

inline constexpr int kStageAlignment = 1024;  // In bytes, as the swizzles need.
inline constexpr int kBarrierPairBytes =
    16;  // One says that a stage is full, one that it is empty.

// Of a kernel's scalars, how many a Slice may have in a table.
inline constexpr int kMostTabledScalars = 8;

// A thread loads this many 4-bit codes at once: a **piece**.
inline constexpr int kPieceCodes = 32;

// A warp drains its sums in chunks of this shape.
inline constexpr int kChunkRows = 16;
inline constexpr int kChunkColumns = 32;

// What follows a pairwise kernel's stages and drains under wgmma: the barriers of two operands of
// queries, of four that change with each step, and of two tickets, and then those tickets.
constexpr i64 PairwiseBarrierBytes(i64 stages) { return kBarrierPairBytes * ((4 * stages) + 5); }

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_ROOM_H_
