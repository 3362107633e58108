// How a CUDA kernel is called. The server includes this too.
//
// Both entry points take a Slice, then one array of Arguments, then each tensor map by value. The
// array has the slots' addresses, the kernel's parameters, the launch's LaunchCounts, and an
// AxisCut for each axis. The grid and the block have one dimension.

#ifndef KERNELS_TILE_CUDA_SLICE_H_
#define KERNELS_TILE_CUDA_SLICE_H_

#include "kernels/tile/step.h"

namespace tilepool::tile {

// The part of a pass that one launch does. A cube takes its shares in turn, goes through each in
// blocks of results, and through each block in steps. A range may reach past the last of those.
struct Slice {
  Span cubes;  // Thread blocks take them in order, or else as tickets.h deals them.
  Span turns;
  Span blocks;
  Span steps;

  // Where sums wait between slices, by thread block. A slice that leaves out steps must have one
  // turn and one block, and the next must go on with the same cubes.
  u64 carry = 0;
  u64 partials = 0;  // Where a split's first pass leaves its sums for the second.
  // 0, or where the first kMostTabledScalars scalars are in place of the arguments. A graph's
  // launches then stay the same when those change.
  u64 scalars = 0;
  u64 tickets = 0;  // Of a u32, which is 0 between launches.
  u64 fault = 0;    // Of an int, which is set to a ReadFault or WriteFault, or else left alone.
  // The `fault` of the last launch that could have one, or 0 if the host has read that. If it is
  // set, this launch only passes it on, so the host need not wait between launches to stop at a
  // fault.
  u64 earlier_fault = 0;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constexpr char kMainEntryName[] = "tilepool_main";
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constexpr char kMergeEntryName[] = "tilepool_merge";  // Only a split kernel has one.

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_SLICE_H_
