// What it takes to launch a kernel on a GPU. kernels/tile/cuda/slice.h has the calling convention.

#ifndef CORE_EXECUTABLE_GPU_LAUNCH_H_
#define CORE_EXECUTABLE_GPU_LAUNCH_H_

#include <cstdint>
#include <vector>

namespace tilepool {

// A tensor as TMA sees it: tiled, with no interleave, and with zeros outside.
struct TensorMap {
  struct Dimension {
    int axis;  // That gives the coordinate.
    int64_t size;
    int64_t stride_bytes;
    int box;

    bool operator==(const Dimension&) const = default;
  };

  int slot = 0;
  int64_t offset_bytes = 0;  // From the slot's address.
  int element_bytes = 0;
  int swizzle_bytes = 0;              // 32, 64 or 128.
  std::vector<Dimension> dimensions;  // Innermost first.

  bool operator==(const TensorMap&) const = default;
};

// One entry point's work, in the terms of a Slice. The counts are the most that any cube has.
struct GpuPass {
  int threads = 1;       // Of a thread block,
  int members = 1;       // of which a cube has this many.
  int shared_bytes = 0;  // Dynamic.
  int registers = 0;     // That each thread must start with, for setmaxnreg; or 0 if it has none.
  int64_t cubes = 0;
  int64_t turns = 1;
  int64_t blocks = 1;
  int64_t steps = 1;
  bool deals = false;      // Whether one wave of thread blocks takes all the cubes, by tickets.
  bool one_wave = false;   // Whether a launch may have no more cubes than the carry has room for.
  double step_cycles = 1;  // About how long a wave of cubes takes for one step each.
};

struct GpuLaunch {
  std::vector<GpuPass> passes;  // The main one and, under a split, the merge.
  int64_t wave = 1;             // About how many cubes the device runs at once.

  // The kernel's scratch has the partial sums, then the carry of up to `wave` cubes. Without a
  // carry, which short blocks do without, a slice must have all the steps. The finished stretches
  // of a long sum wait there too.
  int64_t partials_bytes = 0;
  int64_t carry_bytes = 0;

  std::vector<TensorMap> maps;
  std::vector<int> scalars;  // The arguments that are the request's scalars.
};

}  // namespace tilepool

#endif  // CORE_EXECUTABLE_GPU_LAUNCH_H_
