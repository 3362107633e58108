// What it takes to run a kernel on the CPU. kernels/tile/step.h has the calling convention.

#ifndef CORE_EXECUTABLE_CPU_STEPS_H_
#define CORE_EXECUTABLE_CPU_STEPS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/ir/node.h"

namespace tilepool {

// One cut of one axis, below the cube.
struct Loop {
  int axis;
  int64_t edge;
  int64_t accumulator_stride = 0;  // How many accumulators on the next tile's sums are.
};

// How a kernel's scratch is laid out: for each worker its stages, its spare accumulators and its
// accumulators; then all partial sums.
struct Scratch {
  int workers = 0;  // That the launch can keep busy.
  int64_t worker_bytes = 0;
  int64_t partial_bytes = 0;  // Of one share, under a split.
  int64_t total_bytes = 0;
};

// The loops cut a cube into **steps**: boxes that a kernel does in one call, in well under a
// millisecond. Steps over the same results keep their running sums in one **accumulator**.
struct CpuSteps {
  // The kernel can say which terms on `axis` a result keeps. That depends on the axes it `reads`.
  struct Bounds {
    int axis;
    AxisSet reads;
  };
  // The axes that an operand's values depend on, and those that its stage does.
  struct Operand {
    AxisSet reads;
    AxisSet spans;
  };
  // Staged columns that come from one tensor alone, and so can be kept for as long as that does not
  // change. They are kept in **pieces**, one for each box that a step can have on the `cuts`' axes.
  struct Preparable {
    std::vector<int> arguments;  // Those that they depend on. The first is the tensor's address.
    std::vector<Loop> cuts;      // Outermost first.
    int64_t pieces;
    int64_t piece_bytes;
  };
  // A worker's stage memory starts with the rows. The rest follows, at so many bytes.
  struct Stages {
    Operand rows;
    Operand columns;
    int64_t columns_offset;
    int64_t strip_offset;
    std::optional<Preparable> preparable;
  };

  std::vector<Loop> loops;  // Outermost first.
  // The line axis, then axes that continue it in every tensor, innermost first. A step that covers
  // one of them may run its lines on into the next.
  std::vector<int> chain;
  bool streams = false;  // Whether the result is too large to be worth keeping in the caches.
  int64_t accumulator_elements = 0;
  int64_t accumulator_bytes = 0;
  int64_t accumulators = 0;  // That one cube needs at a time.
  // For a long sum: after how many steps an accumulator is put aside, or else 0; and how many more
  // accumulators that takes for each of `accumulators`.
  int64_t stretch = 0;
  int spare_accumulators = 0;
  int64_t stage_bytes = 0;  // For each worker.
  std::optional<Bounds> bounds;
  std::optional<Stages> stages;  // Of a staged product.
  Scratch scratch;
};

}  // namespace tilepool

#endif  // CORE_EXECUTABLE_CPU_STEPS_H_
