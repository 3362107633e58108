// Brings together the sums of one block that slices, planes or cubes have made apart. The order is
// fixed, so the bits are too. `Sums` is a leaf, or has a leaf's kBytes, Save and Add.

#ifndef KERNELS_TILE_CUDA_SETTLE_H_
#define KERNELS_TILE_CUDA_SETTLE_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/shared.h"
#include "kernels/tile/cuda/spill.h"

namespace tilepool::tile {

// The carry has every thread's sums.
template <typename Plan, typename Sums>
TILE_INLINE Spill<Plan::kMergeThreads> CarryOf(const Slice& slice) {
  return {PointerTo(slice.carry), blockIdx.x, Sums::kBytes, threadIdx.x};
}

// Other records have those of one sharer of each tile.
template <typename Plan, typename Sums>
TILE_INLINE Spill<Plan::kMergeThreads / Sums::kSharers> RecordOf(void* records, i64 number) {
  return {records, number, Sums::kBytes, Sums::Holder()};
}

// Gives the first sharer of each tile the sums of the others, and returns whether this is it.
// `room` is where shared memory has a record to spare. Every plane must call it.
template <typename Plan, typename Sums>
TILE_INLINE bool FoldPlanes(Sums& sums, u32 room) {
  if constexpr (Sums::kSharers > 1) {
    // Fillers take no part.
    const auto meet = []() TILE_LAMBDA {
      asm volatile("bar.sync 1, %0;" ::"n"(Plan::kMergeThreads) : "memory");
    };
    meet();
#pragma unroll 1
    for (u32 sharer = 1; sharer < Sums::kSharers; ++sharer) {
      auto record = RecordOf<Plan, Sums>(static_cast<u8*>(SharedPointer()) + room, 0);
      if (Sums::Sharer() == sharer) sums.Save(record);
      meet();
      if (Sums::Sharer() == 0) sums.Add(record);
      meet();
    }
  }
  return Sums::Sharer() == 0;
}

// Starts a block where an earlier slice left it.
template <typename Plan, typename Sums>
TILE_INLINE void Resume(const Block<Plan>& block, const Slice& slice, Sums& sums) {
  auto carry = CarryOf<Plan, Sums>(slice);
  if (!block.first) sums.Add(carry);
}

// Puts the sums aside if they are not complete, and otherwise calls `drain` in the planes that have
// them.
template <typename Plan, typename Sums>
TILE_INLINE void Settle(const Block<Plan>& block, const Slice& slice, Sums& sums, u32 room,
                        auto drain) {
  if (!block.last) {
    auto carry = CarryOf<Plan, Sums>(slice);
    sums.Save(carry);
  } else if (FoldPlanes<Plan>(sums, room)) {
    if constexpr (Plan::kSplits) {
      auto partial = RecordOf<Plan, Sums>(PointerTo(slice.partials), block.partial);
      sums.Save(partial);
    } else {
      drain();
    }
  }
}

// The second pass of a split. Sharers take turns at the partial sums.
template <typename Sums, typename Plan>
TILE_INLINE void Merge(const Launch<Plan, true>& merge, auto drain) {
  merge.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    Sums sums;
#pragma unroll 1
    for (i64 i = Sums::Sharer(); i < block.partials; i += Sums::kSharers) {
      auto partial = RecordOf<Plan, Sums>(PointerTo(merge.slice.partials),
                                          block.partial + (i * block.partial_stride));
      sums.Add(partial);
    }
    if (FoldPlanes<Plan>(sums, 0)) drain(block, sums);
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SETTLE_H_
