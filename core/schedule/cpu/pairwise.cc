#include "core/schedule/cpu/pairwise.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/ir/analysis/precision.h"
#include "core/kernel/declined.h"
#include "core/schedule/bounds.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"
#include "core/schedule/cpu/order.h"
#include "core/status.h"

// A cube has one point of the batches, and keeps its rows' sums while the keys go by:
//
//   cubes(rows)  walk(keys)

namespace tilepool {
namespace {

constexpr double kMostDepth = 1024;
constexpr double kMostColumns = 512;
constexpr double kMostRows = 256;
constexpr double kMostRowsWithoutValues = 512;
constexpr int64_t kMostPairedRanks = 1024;
constexpr double kMostDecodedRows = 16;
constexpr int kMostGroup = 4;  // When decoding.
constexpr int kStagedRun = 128;
constexpr int kDecodedRun = 64;
// With less than these, a screen saves too little or lets too many pairs through.
constexpr double kLeastScreenedDepth = 32;
constexpr double kLeastScreenedKeysPerRank = 2048;

// In nanoseconds.
constexpr double kPairwiseStepTime = 300e3;
constexpr double kLineTime = 0.2;      // Of a line of multiply-adds,
constexpr double kLineFromMemory = 4;  // and of reading one.
constexpr double kScoreDepth = 16;     // Taking in a score costs about as much as a dot this long.
constexpr int kPairwiseCubesPerWorker = 4;

AxisOrder Among(const AxisOrder& order, AxisSet axes) {
  AxisOrder some = order;
  std::erase_if(some, [&](int axis) { return !Has(axes, axis); });
  return some;
}

// The row axis that fills lines best, if it fills enough of them to be worth staging for.
// Only attention has a kernel for few rows, so the others need no more than fill their first line.
int ChooseRowAxis(const Graph& graph, const Pairwise& pairwise, const Stated& stated, int lanes) {
  const double enough = 0.7 * lanes;
  int best = -1;
  double most = pairwise.use == Pairwise::Use::kSoftmax ? enough : 0;
  for (const int axis : Members(pairwise.row_axes)) {
    const int64_t stated_edge = stated.innermost[axis];
    const int64_t rows =
        std::min(graph.axes()[axis].typical(), stated_edge > 0 ? stated_edge : kTooMany);
    const double busy = static_cast<double>(rows) /
                        static_cast<double>(std::max<int64_t>(CeilDivide(rows, lanes), 1));
    if (busy < most || static_cast<double>(rows) < enough) continue;
    most = busy;
    best = axis;
  }
  return best;
}

void ChooseOrders(CpuSchedule& schedule, const Pairwise& pairwise, const Stated& stated,
                  int lanes) {
  const Kernel& kernel = *schedule.kernel;
  const auto cheapest = [&](NodeId operand, AxisSet axes) {
    return OrderWith(axes, FindCheapestLine(schedule, {operand}, axes, lanes).axis);
  };
  const auto append = [](AxisOrder& order, const AxisOrder& more) {
    order.insert(order.end(), more.begin(), more.end());
  };
  const int row_axis = ChooseRowAxis(kernel.graph, pairwise, stated, lanes);
  schedule.results =
      OrderWith(kernel.result_axes() & ~pairwise.row_axes & ~pairwise.column_axes, -1);
  append(schedule.results, OrderWith(pairwise.row_axes, row_axis));
  append(schedule.results, pairwise.has_values()
                               ? cheapest(pairwise.reduction.term, pairwise.column_axes)
                               : OrderWith(pairwise.column_axes, pairwise.ranking.rank_axis));

  schedule.reduced = OrderWith(pairwise.key_axes, -1);
  std::ranges::stable_sort(schedule.reduced, {},
                           [&](int axis) { return schedule.graph.axes()[axis].typical(); });
  const int key_axis = schedule.reduced.back();
  for (const Pairwise::Dot& dot : pairwise.dots)
    append(schedule.reduced, cheapest(dot.keys, dot.depth_axes));
  schedule.line_axis = row_axis >= 0 ? row_axis : key_axis;
  schedule.bounds = FindBounds(schedule.graph, pairwise.reduction.kept, Only(key_axis),
                               kernel.result_axes() & ~pairwise.column_axes);
}

// Whether all products can use the bf16 dot instruction, for which any weights are rounded.
bool CanUseBf16(const Graph& graph, const Pairwise& pairwise, const Target& target) {
  const auto is_exact = [&](const Pairwise::Dot& dot) {
    return dot.measure == Measure::kProduct && IsExactIn(graph, dot.queries, Dtype::kBf16) &&
           IsExactIn(graph, dot.keys, Dtype::kBf16);
  };
  return target.dots_bf16 && graph.real() == Dtype::kF32 &&
         std::ranges::all_of(pairwise.dots, is_exact) &&
         (!pairwise.has_values() || (HasType(graph, pairwise.reduction.term, Dtype::kBf16) &&
                                     pairwise.MayRoundWeights(graph)));
}

// Whether the ranks are of a squared distance or its root, least first, and few among many.
bool PaysToScreen(const Graph& graph, const Pairwise& pairwise) {
  if (pairwise.use != Pairwise::Use::kRanks || pairwise.dots.size() != 1 ||
      pairwise.dots[0].measure != Measure::kSquaredDifference)
    return false;
  const auto is_dot = [&](NodeId id) { return graph[id].op == Op::kSubtotal; };
  // Only a float's tag has its bits. Its key starts with the test for NaN, unless it is inverted.
  const std::vector<NodeId> tag = graph.Reach({pairwise.ranking.tag});
  const auto bits = std::ranges::find(tag.rbegin(), tag.rend(), Op::kEncode,
                                      [&](NodeId id) { return graph[id].op; });
  if (bits == tag.rend() || graph[pairwise.ranking.key].op != Op::kSelect) return false;
  const NodeId value = graph[*bits].operands[0];
  const bool is_root = graph[value].op == Op::kFunction && kFunctions[graph[value].index] == "sqrt";
  return is_dot(is_root ? graph[value].operands[0] : value) &&
         std::ranges::none_of(graph.Reach({pairwise.reduction.kept}), is_dot) &&
         graph.TypicalVolume(pairwise.depth_axes) >= kLeastScreenedDepth &&
         graph.TypicalVolume(pairwise.key_axes) >=
             kLeastScreenedKeysPerRank * graph.TypicalVolume(Only(pairwise.ranking.rank_axis));
}

// How many pieces a box has on `axes`, if each has `unit` points of the last.
int64_t PiecesIn(const Edges& box, const AxisOrder& axes, int unit) {
  int64_t pieces = 1;
  for (const int axis : axes) pieces *= CeilDivide(box[axis], axis == axes.back() ? unit : 1);
  return pieces;
}

Scoring ChooseBlocks(const CpuSchedule& schedule, const Pairwise& pairwise, bool may_dot,
                     const Target& target) {
  const Graph& graph = schedule.graph;
  Scoring blocks{.rows = Among(schedule.results, pairwise.row_axes),
                 .columns = Among(schedule.results, pairwise.column_axes),
                 .keys = Among(schedule.reduced, pairwise.key_axes),
                 .decodes = Has(pairwise.key_axes, schedule.line_axis)};
  for (const Pairwise::Dot& dot : pairwise.dots) {
    const AxisOrder depth = Among(schedule.reduced, dot.depth_axes);
    const bool dynamic =
        std::ranges::any_of(depth, [&](int axis) { return graph.axes()[axis].is_dynamic(); });
    const auto most =
        static_cast<int64_t>(dynamic ? kMostDepth : graph.TypicalVolume(dot.depth_axes));
    blocks.dots.push_back({.depth = depth, .pitch = RoundUp(most, target.lanes) + target.lanes});
  }
  const int totals = target.registers / 2 * 32 / BitsOf(graph.real());
  const double lines = std::ceil(graph.TypicalVolume(pairwise.column_axes) / target.lanes);
  if (blocks.decodes) {
    blocks.group = blocks.block_rows =
        EvenPiece(graph.TypicalVolume(pairwise.row_axes), kMostGroup);
    blocks.block_lines = EvenPiece(lines, std::clamp(totals / blocks.group, 1, 8));
    blocks.run = kDecodedRun;
    return blocks;
  }
  blocks.row_unit = target.lanes;
  blocks.screens = PaysToScreen(schedule.kernel->graph, pairwise);
  blocks.uses_bf16 = may_dot && CanUseBf16(graph, pairwise, target);
  blocks.uses_amx = blocks.uses_bf16 && target.has_amx;
  blocks.block_lines = lines > 1 && pairwise.has_values() ? 2 : 1;
  // Three quarters of the registers hold totals. A third line of rows gives both products such a
  // block, where there are rows enough to fill it.
  const double rows = graph.TypicalVolume(Only(blocks.rows.back()));
  int row_lines = graph.TypicalVolume(pairwise.row_axes) > target.lanes ? 2 : 1;
  if (pairwise.has_values() && !blocks.uses_bf16 && rows >= 16 * target.lanes) row_lines = 3;
  blocks.group = row_lines * target.lanes;
  blocks.block_keys = std::min(3 * totals / 2 / row_lines, 12);
  blocks.block_rows = std::min(totals / 2, target.lanes) * (row_lines == 3 ? 3 : 2) / 2;
  blocks.run = kStagedRun / blocks.block_keys * blocks.block_keys;
  if (blocks.uses_amx) {
    blocks.block_keys = blocks.block_rows = 2 * target.lanes;
    blocks.run = kStagedRun;
  }
  if (const Ranking* ranking = schedule.kernel->ranking()) {
    const GraphAxis& ranks = graph.axes()[ranking->rank_axis];
    blocks.spare_bytes =
        ranking->entry_bytes() *
        ShortlistRoom(ranks.is_dynamic() ? kMostPairedRanks : ranks.extent, kTooMany / 2);
  }
  return blocks;
}

absl::Status CheckSizes(const Graph& graph, const Pairwise& pairwise) {
  const bool is_attention = pairwise.use == Pairwise::Use::kSoftmax;
  for (const Pairwise::Dot& dot : pairwise.dots) {
    if (graph.Volume(dot.depth_axes) > kMostDepth)
      return Declined("a dot product has over 1,024 terms");
  }
  if (is_attention && pairwise.column_axes == 0)
    return Declined("attention's values have no axis of their own");
  if (pairwise.use == Pairwise::Use::kWeights &&
      graph.Volume(pairwise.column_axes) > 2 * kMostColumns)
    return Declined("the values have over 1,024 columns");
  if (pairwise.use == Pairwise::Use::kRanks &&
      graph.axes()[pairwise.ranking.rank_axis].extent > kMostPairedRanks)
    return Declined("over 1,024 ranks are read");
  return absl::OkStatus();
}

// For a cube, whose `share` would keep all the workers busy.
double MostRows(const Pairwise& pairwise, const Scoring& blocks, const Edges& extents, double share,
                double depth, const Target& target) {
  const double shared_out = std::clamp(share, kMostRows / 4, kMostRows);
  if (pairwise.has_values()) return shared_out;
  // Without values, a split costs little, so that is how few rows are shared out.
  const bool has_few = VolumeOf(extents, blocks.rows) <= VolumeOf(extents, blocks.keys);
  const double cached = static_cast<double>(target.stage_cache_bytes) /
                        (8 * (depth + VolumeOf(extents, blocks.columns)));
  return std::min(has_few ? kMostRowsWithoutValues : shared_out, cached + blocks.group);
}

}  // namespace

absl::StatusOr<Preference> PreferPairwise(CpuSchedule& schedule, const Pairwise& pairwise,
                                          const Stated& stated, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Edges extents = ExtentsOf(kernel);
  RETURN_IF_ERROR(CheckSizes(kernel.graph, pairwise));
  ChooseOrders(schedule, pairwise, stated, target.lanes);
  schedule.peels = schedule.graph.Reach(schedule.Roots()).size() <= kMostPeeledNodes;
  const Scoring& blocks = schedule.main_loop.emplace<Scoring>(
      ChooseBlocks(schedule, pairwise, stated.leaf != Leaf::kFma, target));
  if (blocks.decodes &&
      (pairwise.use != Pairwise::Use::kSoftmax || pairwise.dots[0].measure != Measure::kProduct))
    return Declined("too few rows share their keys");
  if (blocks.uses_bf16 && pairwise.sibling_score)
    return Declined("products of bf16 run faster apart");
  if (stated.leaf == Leaf::kMma && !blocks.uses_bf16)
    return Declined("the stated leaf takes only products of bf16");

  Preference preferred{.units = Edges(kernel.rank()),
                       .granule = Edges(kernel.rank(), 1),
                       .leaf = blocks.uses_bf16 ? Leaf::kMma : Leaf::kFma};
  Edges& granule = preferred.granule;
  const auto cover = [&](const AxisOrder& axes, bool whole) {
    for (const int axis : axes) {
      const int lanes = axis == axes.back() ? target.lanes : 1;
      granule[axis] = whole ? RoundUp(extents[axis], lanes) : lanes;
    }
  };
  double depth = 0;
  for (const Scoring::Dot& dot : blocks.dots) {
    cover(dot.depth, true);
    depth += VolumeOf(extents, dot.depth);
  }
  cover(blocks.columns,
        !pairwise.has_values() || VolumeOf(extents, blocks.columns) <= kMostColumns);
  granule[blocks.keys.back()] = blocks.run;
  if (!blocks.decodes) granule[blocks.rows.back()] = blocks.group;

  // Fewer rows share out better, but stage the keys more often.
  Edges step = granule;
  Grow(step, extents, blocks.columns, kMostColumns);
  const double rows = VolumeOf(extents, blocks.rows);
  const double others = VolumeOf(extents, schedule.results) / rows / VolumeOf(step, blocks.columns);
  const double share = rows * others / (kPairwiseCubesPerWorker * target.workers);
  const double most_rows = MostRows(pairwise, blocks, extents, share, depth, target);
  Grow(step, extents, blocks.rows, blocks.decodes ? kMostDecodedRows : most_rows);

  const double lines =
      (depth + (pairwise.has_values() ? VolumeOf(step, blocks.columns) : kScoreDepth)) /
      target.lanes;
  const double key_time = lines * (kLineFromMemory + (kLineTime * VolumeOf(step, blocks.rows)));
  const double tile_time = key_time * VolumeOf(extents, blocks.keys);
  const double tiles = others * std::ceil(rows / VolumeOf(step, blocks.rows));
  schedule.cost = tile_time * tiles;
  double keys = kPairwiseStepTime / key_time;
  if (target.workers > 1 && tiles < 2 * target.workers) {
    const double cubes = std::min<double>(schedule.cost / (2 * kLeastCubeTime),
                                          kPairwiseCubesPerWorker * target.workers);
    preferred.splits = std::max<int64_t>(static_cast<int64_t>(cubes / tiles), 1);
    keys = std::min(keys, VolumeOf(extents, blocks.keys) / static_cast<double>(preferred.splits));
  }
  Grow(step, extents, blocks.keys, keys);
  preferred.cube = step;
  preferred.walks = {step};
  return preferred;
}

void SizePairwise(CpuSchedule& schedule, const Scoring& blocks, const Edges& step,
                  const Target& target) {
  const int64_t lanes = target.lanes;
  const int64_t rows =
      RoundUp(PiecesIn(step, blocks.rows, blocks.row_unit) * blocks.row_unit, blocks.group);
  const Kernel& kernel = *schedule.kernel;
  const auto& pairwise = std::get<Pairwise>(kernel.family);
  const int64_t number_bytes = BitsOf(schedule.graph.real()) / 8;
  // For each dot: the queries; and a run of results and, where they are staged, of keys.
  int64_t row_bytes = 0;
  int64_t staged = 0;
  for (const Scoring::Dot& dot : blocks.dots) {
    row_bytes +=
        (PiecesIn(step, dot.depth, target.lanes) + (blocks.screens ? 1 : 0)) * lanes * number_bytes;
    staged += (blocks.run + blocks.block_keys) * (blocks.group + (blocks.decodes ? 0 : dot.pitch));
  }
  int64_t more_bytes = 0;
  if (pairwise.has_values()) {
    const int64_t columns =
        RoundUp(PiecesIn(step, blocks.columns, target.lanes), blocks.block_lines) * lanes *
        std::ssize(pairwise.reduction.Terms());
    row_bytes += columns * number_bytes;
    more_bytes = 2 * RoundUp(rows, lanes) * number_bytes;  // The tops and the weights.
    staged += blocks.decodes ? 0 : blocks.run * columns;
  } else if (const Ranking* ranking = kernel.ranking()) {
    const Edges extents = ExtentsOf(kernel);
    schedule.accumulator_elements =
        ShortlistRoom(extents[ranking->rank_axis], extents[blocks.keys.back()]);
    row_bytes += (schedule.accumulator_elements + 1) * ranking->entry_bytes();
  } else {
    row_bytes += 16;  // No total is larger.
  }
  schedule.accumulator_bytes = RoundUp((rows * row_bytes) + more_bytes, 128);
  schedule.stage_bytes = blocks.spare_bytes + RoundUp(staged * number_bytes, 128);
}

}  // namespace tilepool
