#include "core/schedule/cpu/attention.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/ir/analysis/precision.h"
#include "core/kernel/declined.h"
#include "core/schedule/bounds.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"

// A cube has one point of the batches, and keeps its rows' sums while the keys go by:
//
//   cubes(rows)  walk(keys)

namespace tilepool {
namespace {

constexpr double kMostDepth = 1024;
constexpr double kMostColumns = 512;
constexpr double kMostRows = 256;
constexpr double kMostDecodedRows = 16;
constexpr int kMostGroup = 4;  // When decoding.
constexpr int kStagedRun = 128;
constexpr int kDecodedRun = 64;

// In nanoseconds.
constexpr double kAttentionStepTime = 300e3;
constexpr double kLineTime = 0.2;      // Of a line of multiply-adds,
constexpr double kLineFromMemory = 4;  // and of reading one.
constexpr int kAttentionCubesPerWorker = 4;

AxisOrder Among(const AxisOrder& order, AxisSet axes) {
  AxisOrder some = order;
  std::erase_if(some, [&](int axis) { return !Has(axes, axis); });
  return some;
}

// The size, of at most `most`, that cuts `count` into the fewest and most even pieces.
int EvenPiece(double count, int most) {
  count = std::max(count, 1.0);
  return static_cast<int>(std::ceil(count / std::ceil(count / most)));
}

// The row axis that fills lines best, if it fills enough of them to be worth staging for.
int ChooseRowAxis(const Graph& graph, AxisSet row_axes, const Stated& stated, int lanes) {
  int best = -1;
  double most = 0.7 * lanes;
  for (const int axis : Members(row_axes)) {
    const int64_t stated_edge = stated.innermost[axis];
    const int64_t rows =
        std::min(graph.axes()[axis].typical(), stated_edge > 0 ? stated_edge : kTooMany);
    const double busy = static_cast<double>(rows) /
                        static_cast<double>(std::max<int64_t>(CeilDivide(rows, lanes), 1));
    if (busy < most) continue;
    most = busy;
    best = axis;
  }
  return best;
}

void ChooseOrders(CpuSchedule& schedule, const Attention& attention, const Stated& stated,
                  int lanes) {
  const Kernel& kernel = *schedule.kernel;
  const auto cheapest = [&](NodeId operand, AxisSet axes) {
    return OrderWith(axes, FindCheapestLine(schedule, {operand}, axes, lanes).axis);
  };
  const auto append = [](AxisOrder& order, const AxisOrder& more) {
    order.insert(order.end(), more.begin(), more.end());
  };
  const int row_axis = ChooseRowAxis(kernel.graph, attention.row_axes, stated, lanes);
  schedule.results =
      OrderWith(kernel.result_axes() & ~attention.row_axes & ~attention.column_axes, -1);
  append(schedule.results, OrderWith(attention.row_axes, row_axis));
  append(schedule.results, cheapest(attention.reduction.term, attention.column_axes));

  schedule.reduced = OrderWith(attention.key_axes, -1);
  std::ranges::stable_sort(schedule.reduced, {},
                           [&](int axis) { return schedule.graph.axes()[axis].typical(); });
  const int key_axis = schedule.reduced.back();
  append(schedule.reduced, cheapest(attention.keys, attention.depth_axes));
  schedule.line_axis = row_axis >= 0 ? row_axis : key_axis;
  schedule.bounds = FindBounds(schedule.graph, attention.reduction.kept, Only(key_axis),
                               kernel.result_axes() & ~attention.column_axes);
}

// Whether both products can use the bf16 dot instruction, for which the weights are rounded.
bool CanDot(const Graph& graph, const Attention& attention, const Target& target) {
  return target.dots_bf16 && graph.real() == Dtype::kF32 &&
         IsExactIn(graph, attention.queries, Dtype::kBf16) &&
         IsExactIn(graph, attention.keys, Dtype::kBf16) &&
         HasType(graph, attention.reduction.term, Dtype::kBf16);
}

// How many pieces a box has on `axes`, if each has `unit` points of the last.
int64_t PiecesIn(const Edges& box, const AxisOrder& axes, int unit) {
  int64_t pieces = 1;
  for (const int axis : axes) pieces *= CeilDivide(box[axis], axis == axes.back() ? unit : 1);
  return pieces;
}

Attending ChooseBlocks(const CpuSchedule& schedule, const Attention& attention, bool may_dot,
                       const Target& target) {
  const Graph& graph = schedule.graph;
  Attending blocks{.rows = Among(schedule.results, attention.row_axes),
                   .columns = Among(schedule.results, attention.column_axes),
                   .keys = Among(schedule.reduced, attention.key_axes),
                   .depth = Among(schedule.reduced, attention.depth_axes),
                   .decodes = Has(attention.key_axes, schedule.line_axis)};
  const int totals = target.registers / 2 * 32 / BitsOf(graph.real());
  const double lines = std::ceil(graph.TypicalVolume(attention.column_axes) / target.lanes);
  if (blocks.decodes) {
    blocks.group = blocks.block_rows =
        EvenPiece(graph.TypicalVolume(attention.row_axes), kMostGroup);
    blocks.block_lines = EvenPiece(lines, std::clamp(totals / blocks.group, 1, 8));
    blocks.run = kDecodedRun;
    return blocks;
  }
  blocks.row_unit = target.lanes;
  blocks.group = (graph.TypicalVolume(attention.row_axes) > target.lanes ? 2 : 1) * target.lanes;
  blocks.block_rows = std::min(totals / 2, target.lanes);
  blocks.dots = may_dot && CanDot(graph, attention, target);
  blocks.uses_amx = blocks.dots && target.has_amx;
  if (blocks.uses_amx) blocks.block_rows = 2 * target.lanes;
  blocks.block_lines = lines > 1 ? 2 : 1;
  blocks.run = kStagedRun;
  const bool dynamic =
      std::ranges::any_of(blocks.depth, [&](int axis) { return graph.axes()[axis].is_dynamic(); });
  const double depth = dynamic ? kMostDepth : graph.TypicalVolume(attention.depth_axes);
  blocks.pitch = RoundUp(static_cast<int64_t>(depth), target.lanes) + target.lanes;
  return blocks;
}

}  // namespace

absl::StatusOr<Preference> PreferAttention(CpuSchedule& schedule, const Attention& attention,
                                           const Stated& stated, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Edges extents = ExtentsOf(kernel);
  const double depth = VolumeOf(extents, OrderWith(attention.depth_axes, -1));
  if (depth > kMostDepth) return Declined("attention's dot product has over 1,024 terms");
  if (attention.column_axes == 0) return Declined("attention's values have no axis of their own");
  ChooseOrders(schedule, attention, stated, target.lanes);
  schedule.peels = schedule.graph.Reach(schedule.Roots()).size() <= kMostPeeledNodes;
  const Attending& blocks = schedule.main_loop.emplace<Attending>(
      ChooseBlocks(schedule, attention, stated.leaf != Leaf::kFma, target));
  if (stated.leaf == Leaf::kMma && !blocks.dots)
    return Declined("the stated leaf takes only bf16 attention");

  Preference preferred{.units = Edges(kernel.rank()),
                       .granule = Edges(kernel.rank(), 1),
                       .leaf = blocks.dots ? Leaf::kMma : Leaf::kFma};
  Edges& granule = preferred.granule;
  for (const AxisOrder* axes : {&blocks.depth, &blocks.columns}) {
    for (const int axis : *axes) {
      const bool whole = axes == &blocks.depth || VolumeOf(extents, *axes) <= kMostColumns;
      const int lanes = axis == axes->back() ? target.lanes : 1;
      granule[axis] = whole ? RoundUp(extents[axis], lanes) : lanes;
    }
  }
  granule[blocks.keys.back()] = blocks.run;
  if (!blocks.decodes) granule[blocks.rows.back()] = blocks.group;

  // Fewer rows share out better, but stage the keys more often.
  Edges step = granule;
  Grow(step, extents, blocks.columns, kMostColumns);
  const double rows = VolumeOf(extents, blocks.rows);
  const double others = VolumeOf(extents, schedule.results) / rows / VolumeOf(step, blocks.columns);
  const double share = rows * others / (kAttentionCubesPerWorker * target.workers);
  Grow(step, extents, blocks.rows,
       blocks.decodes ? kMostDecodedRows : std::clamp(share, kMostRows / 4, kMostRows));

  const double lines = (depth + VolumeOf(step, blocks.columns)) / target.lanes;
  const double key_time = lines * (kLineFromMemory + (kLineTime * VolumeOf(step, blocks.rows)));
  const double tile_time = key_time * VolumeOf(extents, blocks.keys);
  const double tiles = others * std::ceil(rows / VolumeOf(step, blocks.rows));
  schedule.cost = tile_time * tiles;
  double keys = kAttentionStepTime / key_time;
  if (target.workers > 1 && tiles < 2 * target.workers) {
    const double cubes = std::min<double>(schedule.cost / (2 * kLeastCubeTime),
                                          kAttentionCubesPerWorker * target.workers);
    preferred.splits = std::max<int64_t>(static_cast<int64_t>(cubes / tiles), 1);
    keys = std::min(keys, VolumeOf(extents, blocks.keys) / static_cast<double>(preferred.splits));
  }
  Grow(step, extents, blocks.keys, keys);
  preferred.cube = step;
  preferred.walks = {step};
  return preferred;
}

void SizeAttention(CpuSchedule& schedule, const Attending& blocks, const Edges& step,
                   const Target& target) {
  const int64_t lanes = target.lanes;
  const int64_t rows =
      RoundUp(PiecesIn(step, blocks.rows, blocks.row_unit) * blocks.row_unit, blocks.group);
  const int64_t columns =
      RoundUp(PiecesIn(step, blocks.columns, target.lanes), blocks.block_lines) * lanes;
  const int64_t depth = PiecesIn(step, blocks.depth, target.lanes) * lanes;
  const auto bytes = [&](int64_t numbers) {
    return RoundUp(numbers * BitsOf(schedule.graph.real()) / 8, 128);
  };
  // The tops and the weights, the sums, and the queries.
  schedule.accumulator_bytes = bytes((2 * RoundUp(rows, lanes)) + (rows * (columns + depth)));
  // The scores and, where they are staged, the keys and the values.
  const int64_t room = blocks.run + blocks.block_rows;
  schedule.stage_bytes =
      bytes((room * (blocks.group + blocks.pitch)) + (blocks.decodes ? 0 : blocks.run * columns));
}

}  // namespace tilepool
