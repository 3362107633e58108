// Brings together the sums of one block that slices, planes or cubes have made apart. The order is
// fixed, so the bits are too. `Sums` is a leaf, or has a leaf's kBytes, Save and Add.
// The plan has kMergesInGroups: whether a split has too many partial sums to add in one run.

#ifndef KERNELS_TILE_CUDA_SETTLE_H_
#define KERNELS_TILE_CUDA_SETTLE_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/shared.h"
#include "kernels/tile/cuda/spill.h"

namespace tilepool::tile {

// The carry has every thread's sums. Level 0 is for those of a stretch that is under way, and level
// n + 1 for those of 2 to the n stretches that are finished.
template <typename Plan, typename Sums>
TILE_INLINE Spill<Plan::kMergeThreads> CarryOf(const Slice& slice, i64 level = 0) {
  return {PointerTo(slice.carry), (level * gridDim.x) + blockIdx.x, Sums::kBytes, threadIdx.x};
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

// Adds finished stretches in pairs, as a binary counter carries, and at the end of the walk all
// that are left. Returns the level of the carry that the sums then belong on.
template <typename Plan, typename Sums>
TILE_INLINE i64 AddStretches(const Block<Plan>& block, const Slice& slice, Sums& sums) {
  if constexpr (Plan::kStretch == 0) {
    return 0;
  } else {
    if (!block.last && block.steps.end % Plan::kStretch != 0) return 0;
    i64 level = 1;
#pragma unroll 1
    for (i64 earlier = (block.steps.end - 1) / Plan::kStretch;
         block.last ? earlier != 0 : earlier % 2 != 0; earlier /= 2, ++level) {
      auto waiting = CarryOf<Plan, Sums>(slice, level);
      if (earlier % 2 != 0) sums.Add(waiting);
    }
    return level;
  }
}

// Puts the sums aside if they are not complete, and otherwise calls `drain` in the planes that have
// them.
template <typename Plan, typename Sums>
TILE_INLINE void Settle(const Block<Plan>& block, const Slice& slice, Sums& sums, u32 room,
                        auto drain) {
  const i64 level = AddStretches(block, slice, sums);
  if (!block.last) {
    auto carry = CarryOf<Plan, Sums>(slice, level);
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
    const auto record = [&](i64 i) TILE_LAMBDA {
      return RecordOf<Plan, Sums>(PointerTo(merge.slice.partials),
                                  block.partial + (i * block.partial_stride));
    };
    const auto add = [&](Sums& sums, i64 first, i64 end, i64 stride) TILE_LAMBDA {
#pragma unroll 1
      for (i64 i = first; i < end; i += stride) {
        auto partial = record(i);
        sums.Add(partial);
      }
    };

    // The first record of each group takes the others, and then those are merged likewise.
    constexpr i64 kGroup = 32;
    i64 stride = Sums::kSharers;
    for (; Plan::kMergesInGroups && stride * kGroup < block.partials; stride *= kGroup) {
#pragma unroll 1
      for (i64 first = Sums::Sharer(); first < block.partials; first += stride * kGroup) {
        Sums group;
        add(group, first, Least(first + (stride * kGroup), block.partials), stride);
        auto partial = record(first);
        group.Save(partial);
      }
    }
    Sums sums;
    add(sums, Sums::Sharer(), block.partials, stride);
    if (FoldPlanes<Plan>(sums, 0)) drain(block, sums);
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SETTLE_H_
