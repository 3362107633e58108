// The ways in which a GPU multiplies, and all that the schedules know of each.

#ifndef CORE_SCHEDULE_CUDA_LEAVES_H_
#define CORE_SCHEDULE_CUDA_LEAVES_H_

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "core/schedule/cuda/machine.h"
#include "core/space/level.h"

namespace tilepool {

struct GpuLeaf {
  Leaf leaf;
  std::string_view type;  // Its template in kernels/tile/cuda/.
  bool on_tensor_cores;
  // Whether it takes its operands straight from their stages, which other warps fill meanwhile.
  // Such a cube has a multiprocessor to itself, and stays for one tile after another.
  bool has_fillers;
  int speed;  // Products in a multiprocessor's cycle. On tensor cores, for each lane of a line.

  // A plane.
  int warps;
  int threads_in_row;  // That share a row of its results.
  int most_sums;       // Of a thread.
  int least_rows;
  int least_columns;  // Of those that the block has.
  int usual_columns;  // Below which it is not cut merely to have more planes.
  int most_columns = std::numeric_limits<int>::max();
  int least_depth_bytes;  // Of its part of a step,
  int most_depth_bytes;   // which is unrolled.

  // A cube.
  int usual_planes;
  int most_planes;  // In attention.
  int widest_block;

  [[nodiscard]] constexpr int threads() const { return warps * kWarpThreads; }
};

inline constexpr auto kGpuLeaves = std::to_array<GpuLeaf>({
    {.leaf = Leaf::kFma,
     .type = "FmaLeaf",
     .on_tensor_cores = false,
     .has_fillers = false,
     .speed = 64,
     .warps = 1,
     .threads_in_row = 8,
     .most_sums = 64,
     .least_rows = 16,
     .least_columns = kChunkColumns,
     .usual_columns = kChunkColumns,
     .least_depth_bytes = 16,
     .most_depth_bytes = 128,
     .usual_planes = 4,
     .most_planes = 8,
     .widest_block = 128},
    {.leaf = Leaf::kMma,
     .type = "MmaLeaf",
     .on_tensor_cores = true,
     .has_fillers = false,
     .speed = 128,
     .warps = 1,
     .threads_in_row = 4,
     .most_sums = 128,
     .least_rows = 16,
     .least_columns = kChunkColumns,
     .usual_columns = kChunkColumns,
     .least_depth_bytes = 32,
     .most_depth_bytes = 256,
     .usual_planes = 4,
     .most_planes = 8,
     .widest_block = 128},
    {.leaf = Leaf::kWgmma,
     .type = "WgmmaLeaf",
     .on_tensor_cores = true,
     .has_fillers = true,
     .speed = 256,
     .warps = 4,
     .threads_in_row = 4,
     .most_sums = 128,
     .least_rows = 64,
     .least_columns = 64,
     .usual_columns = 128,
     .most_columns = 256,
     .least_depth_bytes = 32,
     .most_depth_bytes = 256,
     .usual_planes = 2,
     .most_planes = 2,
     .widest_block = 256},
});

// `leaf` is not kAuto.
constexpr const GpuLeaf& GpuLeafOf(Leaf leaf) {
  return *std::ranges::find(kGpuLeaves, leaf, &GpuLeaf::leaf);
}

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_LEAVES_H_
