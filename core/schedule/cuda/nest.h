// How a GPU's cube goes through its share: all that shapes the kernel's source.

#ifndef CORE_SCHEDULE_CUDA_NEST_H_
#define CORE_SCHEDULE_CUDA_NEST_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/ir/node.h"
#include "core/schedule/cuda/leaves.h"
#include "core/space/level.h"

namespace tilepool {

// An operand that is nothing but a load in the type of its stage, or 0 where a condition fails.
struct PlainLoad {
  NodeId load;
  std::vector<NodeId> conditions;  // The load's own `inside` among them.
};

// An operand of 4-bit codes that lie along the depth, as kernels/tile/cuda/codes.h decodes them.
struct CodedLoad {
  NodeId load = 0;
  std::optional<NodeId> entry;  // A function of the code alone, which a table then holds.
  NodeId zero = 0;
  NodeId scale = 0;
  int group = 0;
  int alignment = 0;  // In bytes, of a piece.
  bool zero_is_small = true;
  bool scale_is_exact = true;
};

struct GpuOperand {
  NodeId node = 0;
  AxisOrder axes;          // Its own, which make its width,
  AxisOrder depth;         // and those that it is multiplied along.
  bool is_absent = false;  // It stands for the values of a kernel that has none, and has no stage.
  int least_width = 1;     // That it is repeated to, if it has no axis of its own.
  Dtype dtype = Dtype::kF32;  // In its stage.
  bool by_depth = true;       // Whether its lines run along the depth, or else along `axes`.
  bool width_first = false;   // Whether they do although it lies along `axes`.
  int transposed_width =
      0;  // If a thread then loads runs of this many points, and not single ones.
  std::optional<PlainLoad> plain;
  std::optional<CodedLoad> coded;
  int scale_group = 0;  // If the stage has those codes as they are: how many share a scale.
  Delivery delivery = Delivery::kSync;
  int alignment = 0;    // In bytes, under kAsync.
  bool linear = false;  // Under kAsync: whether it has a stride for each axis.
  int map = -1;         // Under kTma, in GpuLaunch::maps.

  // Of values: the operand that has the same elements as keys, and whose stage they then use.
  std::optional<int> same_as;

  std::optional<NodeId> scale;    // A factor that is the same throughout each group,
  bool scale_is_uniform = false;  // and perhaps throughout a plane's width.
};

// How many registers each thread has, where fillers hand theirs to the planes with setmaxnreg.
// All are 0 elsewhere.
struct RegisterSplit {
  int at_launch = 0;
  int filler = 0;
  int plane = 0;
};

// ---- One type for each kind of main loop in kernels/families/cuda. ----

// Operands are evaluated where they lie: maps, reductions, rows, scans and orders.
struct GpuInPlace {
  int line_axis = -1;
  std::vector<int> thread_bits;  // The axis that each bit of a thread's number moves along.
  std::vector<int> repeats;      // By axis: a thread's lines or points in one step.
  int cross_axis = -1;           // Of a map: along which a thread loads lines of `crossed`.
  NodeId crossed = 0;
  std::vector<int> chain;    // The line axis, then those that it runs on into.
  int64_t ranks = 0;         // Of an order: the most entries that it keeps,
  int64_t room = 0;          // and that its shared memory has room for.
  std::vector<NodeId> held;  // Of a rowwise kernel: what a sweep keeps for later.
};

// Operands go through stages in shared memory: products, and pairwise kernels.
struct GpuStaging {
  Leaf leaf = Leaf::kFma;
  bool skips_stages = false;  // As few rows times 4-bit weights do. The weights are then the rows.
  bool alternates = false;    // Whether two planes each have whole blocks, in turn.
  // The rows, then the columns. A pairwise kernel has each dot's queries and keys, then the values.
  std::vector<GpuOperand> operands;
  int plane_rows = 0;
  int plane_columns = 0;
  int planes = 1;
  int sharers = 1;  // Planes that have the same results, and each a part of every step.
  int group = 0;    // The depth whose sums start afresh, and are then scaled and added; or 0.
  int stages = 1;
  int64_t most_stages = 1;  // That would fit at the stated depth, which a step may be a part of.
  int fillers = 0;          // Warps that only load.
  int result_map = -1;      // If TMA stores the result.
  int barriers_offset = 0;
  int64_t stretch = 0;  // Of a long sum: after how many steps its totals are put aside. Else 0.
  bool merges_in_groups = false;  // Whether a split has too many partial sums for one run.
  int merge_members = 1;          // The thread blocks that share the merge of one tile.
  int cluster_axis = -1;          // Along which a share's two blocks go to a cluster's two members.
  int drain_lines = 1;            // Of a thread, whose loads are under way together.
  std::vector<NodeId> prefetched;  // The epilogue's loads that are too large to stay in a cache.
  RegisterSplit registers;

  // Of a pairwise kernel. kernels/tile/cuda/ has their meaning, in scores.h and the files that use
  // it.
  NodeId kept = 0;                      // The kernel's condition, less what the score has taken in.
  int64_t ranks = 0;                    // The most entries that a row keeps.
  NodeId score = 0;                     // The kernel's, in the form that costs least.
  double score_scale = 1;               // What that leaves out.
  std::optional<NodeId> sibling_score;  // Of a second sum,
  int sibling_keys = 0;                 // whose values are this operand's keys.
  std::vector<NodeId> key_numbers;      // The parts of the scores that fillers evaluate.
  int64_t dealt_batches = 0;            // See tickets.h.
  bool scores_in_bits = false;
  bool keeps_spans = false;

  [[nodiscard]] int members() const { return cluster_axis < 0 ? 1 : 2; }
  [[nodiscard]] bool Uses(Delivery delivery) const {
    return std::ranges::count(operands, delivery, &GpuOperand::delivery) > 0;
  }
  [[nodiscard]] const GpuLeaf& about_leaf() const { return GpuLeafOf(leaf); }
  [[nodiscard]] const GpuOperand& rows() const { return operands.front(); }
  [[nodiscard]] const GpuOperand& columns() const { return operands.back(); }
};

// A cube covers a **block** of results, and one **step** of their terms, at a time.
struct GpuNest {
  int lanes = 1;
  AxisOrder results;
  AxisOrder reduced;           // Those that are walked, which a dot's depth is not.
  std::vector<int64_t> block;  // By axis. On a reduced one it is the step's edge.
  int threads = 1;             // That hold results.
  int resident = 1;            // How many cubes should fit a multiprocessor at once.

  std::variant<GpuInPlace, GpuStaging> main_loop;

  // What the source may assume.
  AxisSet aligned = 0;      // Axes on which every line starts at a multiple of the lanes,
  AxisSet whole_lines = 0;  // on which none overhangs its share,
  AxisSet even = 0;         // and on which no step does.
  bool narrow = false;      // Whether coordinates and counts stay within 2 to the 30.

  [[nodiscard]] bool is_staged() const { return std::holds_alternative<GpuStaging>(main_loop); }
  // Each needs the main loop to be of its kind.
  [[nodiscard]] const GpuStaging& staging() const { return std::get<GpuStaging>(main_loop); }
  [[nodiscard]] GpuStaging& staging() { return std::get<GpuStaging>(main_loop); }
  [[nodiscard]] const GpuInPlace& in_place() const { return std::get<GpuInPlace>(main_loop); }
  [[nodiscard]] GpuInPlace& in_place() { return std::get<GpuInPlace>(main_loop); }
  // Empty if it is staged.
  [[nodiscard]] absl::Span<const int> chain() const {
    return is_staged() ? absl::Span<const int>() : in_place().chain;
  }
};

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_NEST_H_
