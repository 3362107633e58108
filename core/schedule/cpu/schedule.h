// How a CPU's worker goes through a cube.

#ifndef CORE_SCHEDULE_CPU_SCHEDULE_H_
#define CORE_SCHEDULE_CPU_SCHEDULE_H_

#include <cstdint>
#include <variant>
#include <vector>

#include "core/executable/cpu_steps.h"
#include "core/schedule/cpu/byte_dots.h"
#include "core/schedule/schedule.h"

namespace tilepool {

// ---- One type for each main loop in kernels/families/cpu. All of it shapes the source. ----

// Operands are evaluated where they lie: map.h, and reduce.h.
struct InPlace {
  NodeId term = 0;         // The reduction's, with its factors regrouped for decoding.
  std::vector<int> block;  // The register block: points, or lines, by axis.
  int spread_axis = -1;  // On which that block's points lie far apart, each in a stream of its own.
  AxisSet unrolled = 0;  // Short reduced axes, whose loops are unrolled if they are whole.
  std::vector<NodeId> prefetched;  // The loads that come from memory, in order,
  int prefetch_bytes = 0;          // and how far ahead they ask.
  // 0, or for a skinny product that decodes its weights, and whose term is then activations times
  // weights: how many register blocks' lines a run along the line axis has.
  int repeats = 0;
  std::optional<ByteDot> byte_dot;  // The same term, if those runs sum it as integers.
};

// How a map stages a load that lies across the result's lines: transpose.h.
struct Transposing {
  NodeId load;
  AxisOrder width;  // Along which the result lies in runs,
  AxisOrder depth;  // and along which the load does.
  int64_t pitch;    // In words, of a staged run of either kind.
};

// How a contraction's operands are staged and multiplied: contract.h.
struct Staging {
  Contraction product;  // The kernel's, perhaps with its sides swapped, or rounded for the leaf.
  // The leaf's operand types. Where they are narrower than the sums, it is a dot instruction.
  Dtype row_type = Dtype::kF32;
  Dtype column_type = Dtype::kF32;
  int per_word = 1;       // How many of them make a word, which is as wide as a sum.
  bool uses_amx = false;  // AMX multiplies tiles of 16 rows.
  // Whether the rows are moved by 128 to give the int8 instruction one operand of each sign.
  bool biased = false;
  std::optional<ByteGroups> byte_groups;  // If the sums are floats, and the operands scaled bytes.
  // Whether each operand is evaluated in lines along the depth, or else along its own axes.
  bool rows_by_depth = true;
  bool columns_by_depth = false;
  // Whether they are read where they lie. For each point on its other axes, the depth is then a
  // **segment** that is contiguous along `row_run`. Padding varies along one of those axes at most.
  bool rows_in_place = false;
  AxisOrder row_run;
  // If the result is written along the rows, the order in which it is, once its sums are
  // transposed.
  AxisOrder transposed;
  AxisSet covered = 0;  // Axes, dynamic ones too, that the source may take steps to cover.
  // A reduced axis whose last points a step leaves out, for as long as they are not `kept`. Such
  // are the taps that one phase of a transposed convolution lacks.
  struct Trim {
    int axis;
    NodeId kept;  // It reads no other axes but the batches'.
  };
  std::vector<Trim> trims;
  int block_rows = 1;     // The register block: this many rows,
  int block_lines = 1;    // of this many lines.
  int64_t row_pitch = 0;  // Of rows staged by depth, in words.
  // A worker's stage memory starts with the rows. These follow, at so many bytes.
  int64_t columns_offset = 0;
  int64_t strip_offset = 0;
};

// How a small window slides over staged patches of its operands: window.h.
struct Sliding {
  // An operand's values for one tile of results.
  struct Patch {
    NodeId operand;
    AxisOrder axes;  // Its dimensions.
    // By axis: the dimension that it moves along, or -1; and how far a point moves, in elements.
    std::vector<int> dimensions;
    std::vector<int64_t> steps;
    int64_t start = 0;  // In the stage, in elements.
  };

  std::vector<Patch> patches;  // The image, and then the weights if there are any.
  std::vector<int64_t> tile;   // By axis. It has all the taps.
  int block_axis = 0;          // The register block has `block` points along this,
  int block = 1;
  int tap_axis = 0;     // and this is the axis of their window.
  int group_axis = -1;  // If a line has several groups of channels: the axis within a group.
};

// How rows are swept: rowwise.h.
struct Sweeping {
  int lines = 1;             // Of totals, that a sweep keeps.
  std::vector<NodeId> held;  // Values that one sweep keeps for later ones, or for the store.
};

// How a scan goes: scan.h.
struct Scanning {
  int lines = 1;  // That go side by side, where they lie across the scan.
};

// Top-k and short sorts: order.h.
struct Ordering {};

// The digits of a radix sort: tally.h.
struct Tallying {};

// How a pairwise kernel takes its rows and keys: attention.h, attention_decode.h and pairwise.h.
struct Scoring {
  struct Dot {
    AxisOrder depth;
    int64_t pitch = 0;  // Of staged keys.
  };

  AxisOrder rows, columns, keys;
  std::vector<Dot> dots;
  bool decodes = false;
  int row_unit = 1;         // Rows that share a line of scores.
  int group = 1;            // Rows that are taken at a time,
  int run = 1;              // and keys.
  int block_keys = 1;       // Of a dot's register block, which has a group of rows.
  int block_rows = 1;       // That of weights times values has so many rows,
  int block_lines = 1;      // of so many lines.
  int64_t spare_bytes = 0;  // That a shortlist is sorted in.
  bool screens = false;     // Whether a product rules most distances out before they are measured.
  bool uses_bf16 = false;   // Whether all products use bf16 dot instructions,
  bool uses_amx = false;    // and whether those are AMX's.
};

using MainLoop = std::variant<InPlace, Transposing, Staging, Sliding, Sweeping, Scanning, Ordering,
                              Tallying, Scoring>;

// CpuSteps explains the members that it shares with this.
struct CpuSchedule : Schedule {
  using Schedule::Schedule;

  std::vector<Loop> loops;  // Outermost first.

  // What shapes the kernel's source.
  MainLoop main_loop;
  AxisOrder results;  // The order of an accumulator, and of writing the result.
  AxisOrder reduced;
  int line_axis = -1;   // That the terms of a reduction in place run along; else the result's.
  AxisSet aligned = 0;  // Axes on which every step starts at a multiple of the lanes.
  AxisSet whole = 0;    // Static axes that every step covers.
  bool peels = true;    // Whether full lines get code of their own, without masks.

  std::vector<int> chain;

  bool streams = false;
  int64_t accumulator_elements = 0;
  int64_t accumulator_bytes = 0;
  int64_t accumulators = 0;
  int64_t stretch = 0;
  int spare_accumulators = 0;
  int64_t stage_bytes = 0;

  // Null unless the main loop is that of a product that decodes its weights.
  [[nodiscard]] const InPlace* decoder() const;
};

Scratch ScratchOf(const CpuSchedule& schedule, int workers);
CpuSteps StepsOf(const CpuSchedule& schedule, int workers);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CPU_SCHEDULE_H_
