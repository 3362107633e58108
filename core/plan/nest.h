// How a worker goes through a cube.

#ifndef CORE_PLAN_NEST_H_
#define CORE_PLAN_NEST_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/formula/node.h"
#include "core/tensor/dtype.h"

namespace tilepool {

// Axes by position, outermost first. Lines run along the last.
using AxisOrder = std::vector<int>;

// One cut of one axis, below the cube.
struct Loop {
  int axis;
  int64_t edge;
  int64_t slab_stride = 0;  // How many slabs on the next tile's sums are.
};

// How a contraction's operands are staged and multiplied.
struct Staging {
  // The leaf's operand types. Where they are narrower than the sums, it is a dot instruction.
  Dtype row_type = Dtype::kF32;
  Dtype column_type = Dtype::kF32;
  bool squares = false;  // Whether it is the matrix unit's, which takes 16 lines of each at once.
  // Whether the rows are moved by 128 to give the int8 instruction one operand of each sign.
  bool biased = false;
  // Whether each operand is evaluated in lines along the depth, or else along its own axes.
  bool rows_by_depth = true;
  bool columns_by_depth = false;
  // Whether they are read where they lie. For each point on its other axes, the depth is then a
  // **segment** that is contiguous along `row_run`. Padding varies along one of those axes at most.
  bool rows_in_place = false;
  AxisOrder row_run;
  // If the result is written along the rows, the order in which it is, once its sums are
  // transposed.
  AxisOrder turned;
  AxisSet covered = 0;    // Axes, dynamic ones too, that the source may take steps to cover.
  int block_rows = 1;     // The register block: this many rows,
  int block_lines = 1;    // of this many lines.
  int64_t row_pitch = 0;  // Of rows staged by depth, in words. A word is as wide as a sum.
  // A worker's stage memory starts with the rows. These follow, at so many bytes.
  int64_t columns_offset = 0;
  int64_t strip_offset = 0;
};

// How a skinny product streams quantised weights. Its term is activations times weights.
struct Decoding {
  int repeats = 1;  // A run along the line axis has this many register blocks' lines.
};

// How a map stages a load that lies across the result's lines.
struct Transposing {
  NodeId load;
  AxisOrder width;  // Along which the result lies in runs,
  AxisOrder depth;  // and along which the load does.
  int64_t pitch;    // In words, of a staged run of either kind.
};

// The loops cut a cube into **steps**: boxes that a kernel does in one call, in well under a
// millisecond. Steps over the same results keep their running sums in one **slab**.
struct Nest {
  std::vector<Loop> loops;  // Outermost first.

  // What shapes the kernel's source.
  AxisOrder results;  // The order of a slab, and of writing the result.
  AxisOrder reduced;
  int line_axis = -1;      // That the terms of a reduction in place run along; else the result's.
  std::vector<int> block;  // For such a reduction, its register block: points, or lines, by axis.
  int spread_axis = -1;  // On which that block's points lie far apart, each in a stream of its own.
  AxisSet unrolled = 0;  // Its short reduced axes, whose loops are unrolled if they are whole.
  AxisSet aligned = 0;   // Axes on which every step starts at a multiple of the lanes.
  AxisSet whole = 0;     // Static axes that every step covers.
  bool peels = true;     // Whether full lines get code of their own, without masks.
  std::vector<NodeId> prefetched;  // The loads that come from memory, in order,
  int prefetch_bytes = 0;          // and how far ahead they ask.

  bool permutes = false;  // Whether LineCost may count on what cpu/permutes.h finds.

  std::optional<Decoding> decoding;
  std::optional<Staging> staging;
  std::optional<Transposing> transposing;

  // The line axis, then axes that continue it in every tensor, innermost first. A step that covers
  // one of them may run its lines on into the next.
  std::vector<int> chain;

  bool streams = false;  // Whether the result is too large to be worth keeping in the caches.
  int64_t slab_elements = 0;
  int64_t slab_bytes = 0;
  int64_t slabs = 0;        // That one cube needs at a time.
  // For a long sum: after how many steps a slab is put aside, or else 0; and how many more slabs
  // that takes for each of `slabs`.
  int64_t stretch = 0;
  int spare_slabs = 0;
  int64_t stage_bytes = 0;  // For each worker.
  double cost = 0;          // Of the whole kernel on one worker: roughly, nanoseconds.
};

}  // namespace tilepool

#endif  // CORE_PLAN_NEST_H_
