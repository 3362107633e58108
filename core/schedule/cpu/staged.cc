#include "core/schedule/cpu/staged.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/schedule/bounds.h"
#include "core/schedule/cpu/machine.h"
#include "core/schedule/cpu/staging.h"
#include "core/schedule/summation.h"

// A worker keeps a step's columns staged in its own cache while the rows go by, a few register
// blocks at a time:
//
//   cubes(rows, columns)  walk(depth)  walk(rows)  units(rows, columns)

namespace tilepool {
namespace {

constexpr double kMostInPlace = 4;  // With no more rows or columns than this, nothing is staged.
// With no more rows than this, the columns come straight from memory, and that sets the pace.
constexpr double kFewRows = 128;
constexpr double kMostCubeRows = 2048;
constexpr double kMostStepRows = 96;
constexpr double kMostStepColumns = 1024;

// Of staged columns. A larger cache is often shared with the core's other thread.
constexpr double kMostStageBytes = 512 << 10;

// In words.
constexpr double kUsualDepth = 256;
constexpr double kShallowDepth = 32;
constexpr double kMostScaledDepth = 512;  // The rows' scales go after their words.
constexpr double kLongDepth = 16384;
constexpr double kRowRoom = 10240;  // For a step's rows.

// In multiply-adds of words. A smaller step would not hide its call.
constexpr double kLeastStepWork = 1e6;

// Staging an element takes about as long as this many multiply-adds.
constexpr double kStagingCost = 16;
constexpr double kMergingCost = 256;    // The same, for a result of a split.
constexpr double kMostDealtTiles = 64;  // With more, one that is smaller hardly matters.

class EdgeChooser {
 public:
  EdgeChooser(CpuSchedule& schedule, const Reduction& reduction, Staging& staging,
              const Target& target)
      : schedule_(schedule),
        reduction_(reduction),
        staging_(staging),
        target_(target),
        extents_(ExtentsOf(kernel_)),
        groups_(GroupsOf(schedule, staging)) {}

  Preference Run() {
    const int per_word = staging_.per_word;
    const AxisOrder& reduced = schedule_.reduced;
    Preference preferred{.units = Edges(kernel_.rank()),
                         .granule = Edges(kernel_.rank(), 1),
                         .leaf = per_word > 1 ? Leaf::kMma : Leaf::kFma};
    SetGranule(preferred.granule, groups_.rows, staging_.block_rows, kMostStepRows);
    SetGranule(preferred.granule, groups_.columns, int64_t{staging_.block_lines} * target_.lanes,
               kUsualDepth);
    const int64_t depth_unit = int64_t{target_.lanes} * (staging_.uses_amx ? per_word : 1);
    SetGranule(preferred.granule, reduced, staging_.byte_groups ? kByteDotTerms : depth_unit,
               kMostWindow);
    if (groups_.rows.size() == 1 && groups_.columns.size() == 1) {
      for (const int axis : {groups_.rows[0], groups_.columns[0]})
        preferred.units[axis] = preferred.granule[axis];
    }

    Edges step = preferred.granule;
    const double most_columns = GrowStep(step);

    const int word_bytes = BitsOf(reduction_.type) / 8;
    const double term_time = 2.0 * word_bytes / 4 / (per_word * target_.lanes * 16 * Pace());
    const double depth_time = term_time * VolumeOf(extents_, reduced);
    schedule_.cost = depth_time * TileCost(extents_) * VolumeOf(extents_, groups_.batches);
    const int workers = schedule_.cost < 2 * kLeastCubeTime ? 1 : target_.workers;
    preferred.cube = ChooseCube(step, most_columns, workers);
    const double tiles = TileCount(preferred.cube);
    if (tiles < workers) preferred.splits = static_cast<int64_t>(workers / tiles);

    for (const int axis : groups_.columns) step[axis] = preferred.cube[axis];
    Edges outer = step;
    for (const int axis : groups_.rows) outer[axis] = extents_[axis];
    preferred.walks = {outer, step};
    Grow(preferred.cube, extents_, groups_.batches,
         kLeastCubeTime / (depth_time * TileCost(preferred.cube)));
    return preferred;
  }

 private:
  // How many times as fast the leaf multiplies words as vector registers do, in practice.
  [[nodiscard]] double Pace() const { return staging_.uses_amx ? 4 : 1; }

  // Takes the inner axes of `order` whole, as far as they span at most `most` points, so that they
  // can run together. The next one makes the points a multiple of `multiple`, if few more will do.
  void SetGranule(Edges& granule, const AxisOrder& order, int64_t multiple, double most) {
    int64_t points = 1;
    AxisSet whole = 0;
    for (const int axis : std::views::reverse(order)) {
      if (axis != order.front() && schedule_.graph.TypicalVolume(whole | Only(axis)) <= most &&
          static_cast<double>(points) * static_cast<double>(extents_[axis]) <= most) {
        whole |= Only(axis);
        staging_.covered |= Only(axis);
        points *= granule[axis] = extents_[axis];
        continue;
      }
      const int64_t rest = multiple / std::gcd(multiple, points);
      if (points == 1 || static_cast<double>(points * rest) <= 4 * most) granule[axis] = rest;
      return;
    }
  }

  // Sets a step's depth and rows, and returns how many columns it has room for.
  double GrowStep(Edges& step) const {
    const AxisOrder& reduced = schedule_.reduced;
    const double cache =
        static_cast<double>(target_.stage_cache_bytes) * 8 / BitsOf(reduction_.type);
    const double rows = VolumeOf(extents_, groups_.rows);
    const double columns = VolumeOf(extents_, groups_.columns);
    const bool few_rows = rows <= kFewRows && rows < columns;

    // Whichever operand streams from memory should come in long runs.
    double depth = kUsualDepth;
    if (staging_.uses_amx && !few_rows) {
      depth = kMostDepthWords;
    } else if (few_rows) {
      const double widest = std::clamp(cache / 4 / kMostStepColumns, kShallowDepth, kFewRows);
      // Deep steps make narrow tiles, each of which stages the rows again. By width, that is slow.
      const double longest = staging_.rows_by_depth ? 2 * kUsualDepth : kUsualDepth;
      depth = staging_.columns_by_depth ? longest : std::max(widest, rows);
    } else if (staging_.rows_by_depth) {
      depth = std::clamp<double>(cache / 4 / columns, depth, kMostDepthWords);
    }
    if (staging_.byte_groups) depth = std::min(depth, kMostScaledDepth);
    // A step's depth is one run of adds, whose error a very long sum should not have many times.
    if (staging_.column_type == reduction_.type && reduction_.IsFloatSum() &&
        VolumeOf(extents_, reduced) > kLongDepth) {
      depth = std::min<double>(depth, kLongestProductRun);
    }
    Grow(step, extents_, reduced, depth * staging_.per_word);
    const bool is_only_step = VolumeOf(step, reduced) == VolumeOf(extents_, reduced);
    depth = VolumeOf(step, reduced) / staging_.per_word;

    // With few rows, the next step's columns are on their way into the cache as well.
    const double room =
        std::min(cache / (few_rows ? 4 : 2), kMostStageBytes * 8 / BitsOf(reduction_.type)) / depth;
    const double most_columns =
        std::max(std::min(room, kMostStepColumns), VolumeOf(step, groups_.columns));
    const double for_one_row = depth * std::min(columns, most_columns);
    const double by_depth = std::min(
        std::max(kLeastStepWork * Pace() / for_one_row, is_only_step ? 0 : kRowRoom / depth),
        kMostStepRows);
    double most_rows = staging_.rows_by_depth ? by_depth : 2 * kMostStepRows;
    if (few_rows) most_rows = rows;
    Grow(step, extents_, groups_.rows, most_rows);
    return most_columns;
  }

  // The tile that finishes soonest. Smaller ones share out better, but stage more.
  [[nodiscard]] Edges ChooseCube(const Edges& step, double most_columns, int workers) const {
    const double rows = VolumeOf(extents_, groups_.rows);
    const double columns = VolumeOf(extents_, groups_.columns);
    Edges best;
    double least = HUGE_VAL;
    for (int more_rows = 0; more_rows <= workers; more_rows += 1 + (more_rows / 4)) {
      for (int more_columns = 0; more_columns <= workers; more_columns += 1 + (more_columns / 4)) {
        Edges cube = step;
        GrowToPieces(cube, extents_, groups_.rows, std::ceil(rows / kMostCubeRows) + more_rows,
                     HUGE_VAL);
        GrowToPieces(cube, extents_, groups_.columns,
                     std::ceil(columns / most_columns) + more_columns, 1.25 * most_columns);
        if (const double time = TimeOfAll(cube, workers); time < least) {
          least = time;
          best = std::move(cube);
        }
      }
    }
    return best;
  }

  // Each tile goes to the first worker that is free. Those at the far edges may be much smaller.
  // Tiles that are too few for the workers are split.
  [[nodiscard]] double TimeOfAll(const Edges& cube, int workers) const {
    const double tiles = TileCount(cube);
    if (const double splits = std::floor(workers / tiles); splits > 1) {
      const double results = VolumeOf(cube, groups_.rows) * VolumeOf(cube, groups_.columns);
      const double merging =
          kMergingCost * Pace() * results / VolumeOf(extents_, schedule_.reduced);
      return std::min(TileCost(cube), (TileCost(cube) / splits) + merging);
    }
    if (tiles > kMostDealtTiles) return std::ceil(tiles / workers) * TileCost(cube);
    std::vector<double> ends(workers);  // A heap, with the soonest first.
    Edges tile = cube;
    for (int64_t number = 0; number < static_cast<int64_t>(tiles); ++number) {
      int64_t rest = number;
      for (int axis = kernel_.result_rank - 1; axis >= 0; --axis) {
        const int64_t count = CeilDivide(extents_[axis], cube[axis]);
        tile[axis] = std::min(cube[axis], extents_[axis] - (rest % count * cube[axis]));
        rest /= count;
      }
      std::ranges::pop_heap(ends, std::greater());
      ends.back() += TileCost(tile);
      std::ranges::push_heap(ends, std::greater());
    }
    return std::ranges::max(ends);
  }

  [[nodiscard]] double TileCount(const Edges& cube) const {
    double tiles = 1;
    for (const int axis : schedule_.results)
      tiles *= static_cast<double>(CeilDivide(extents_[axis], cube[axis]));
    return tiles;
  }

  // In multiply-adds, for each point of depth.
  [[nodiscard]] double TileCost(const Edges& cube) const {
    const double width = target_.lanes;
    const double rows =
        std::ceil(VolumeOf(cube, groups_.rows) / staging_.block_rows) * staging_.block_rows;
    const double columns = std::ceil(VolumeOf(cube, groups_.columns) / width) * width;
    return (rows * columns) + (kStagingCost * Pace() * (rows + columns));
  }

  CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Reduction& reduction_;
  Staging& staging_;
  const Target& target_;
  Edges extents_;
  Groups groups_;
};

// From the tests in `kept` that read `batches` and one short axis of the depth. A test of the
// batches alone trims the outermost axis, to nothing.
std::vector<Staging::Trim> FindTrims(CpuSchedule& schedule, NodeId kept, AxisSet batches) {
  Graph& graph = schedule.graph;
  std::vector<Staging::Trim> trims;
  for (const int axis : schedule.reduced) {
    NodeId all = graph.Condition(true);
    for (const NodeId test : graph.Flatten(kept, Op::kAnd)) {
      const AxisSet others = graph[test].axes & ~batches;
      const bool trims_axis =
          others == 0 ? axis == schedule.reduced.front()
                      : others == Only(axis) && graph.axes()[axis].typical() <= kMostWindow;
      if (trims_axis && !graph[test].reads && (graph[test].axes & batches) != 0)
        all = graph.Make(Op::kAnd, {all, test});
    }
    if (!graph.IsTrue(all)) trims.push_back({.axis = axis, .kept = all});
  }
  return trims;
}

}  // namespace

std::optional<Preference> PreferStaged(CpuSchedule& schedule, const Contract& contract,
                                       const Stated& stated, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Contraction& product = contract.product;
  const double reuse = std::min(kernel.graph.TypicalVolume(product.row_axes),
                                kernel.graph.TypicalVolume(product.column_axes));
  if (reuse <= kMostInPlace && stated.leaf != Leaf::kMma) return std::nullopt;
  Staging& staging = ChooseStaging(schedule, contract, stated, target);
  const NodeId kept = contract.reduction.kept;
  const AxisSet batches = kernel.result_axes() & ~product.row_axes & ~product.column_axes;
  schedule.bounds = FindBounds(schedule.graph, kept, kernel.reduced_axes(), batches);
  staging.trims = FindTrims(schedule, kept, batches);
  return EdgeChooser(schedule, contract.reduction, staging, target).Run();
}

void SizeStaged(CpuSchedule& schedule, Staging& staging, const Edges& step, const Target& target) {
  for (const int axis : Members(staging.covered)) {
    if (step[axis] < schedule.graph.axes()[axis].extent) staging.covered &= ~Only(axis);
  }
  staging.covered |= schedule.whole;
  if (schedule.bounds) staging.covered &= ~Only(schedule.bounds->axis);
  for (const Staging::Trim& trim : staging.trims) staging.covered &= ~Only(trim.axis);
  staging.row_run = FindRowRun(schedule, staging, staging.covered);
  staging.rows_in_place &= !staging.row_run.empty();
  const Groups groups = GroupsOf(schedule, staging);
  const auto count = [&](const AxisOrder& axes) {
    return static_cast<int64_t>(VolumeOf(step, axes));
  };
  const int64_t word_bytes = BitsOf(schedule.kernel->reduction()->type) / 8;
  const int64_t lanes = target.lanes;
  const int64_t rows = RoundUp(count(groups.rows), staging.block_rows);
  const int64_t columns = RoundUp(count(groups.columns), staging.block_lines * lanes);
  // Panels are written in whole lines, and may end with the bias's correction.
  const int64_t words = RoundUp(CeilDivide(count(schedule.reduced), staging.per_word), lanes);
  const auto after = [&](int64_t offset, int64_t size) {
    return RoundUp(offset + (size * word_bytes), 128);
  };

  const bool transposes_sums = !staging.transposed.empty();
  schedule.accumulator_elements = RoundUp(RoundUp(rows, transposes_sums ? lanes : 1) * columns, 32);
  schedule.accumulator_bytes = schedule.accumulator_elements * word_bytes;
  staging.columns_offset = after(0, rows * std::max(words + lanes, staging.row_pitch));
  // Each group of bytes has a scale and a correction.
  const int64_t scales = staging.byte_groups ? 2 * words * staging.per_word / kByteDotTerms : 0;
  staging.strip_offset = after(staging.columns_offset, columns * (words + 1 + scales));
  // A strip holds a line's worth of columns by depth, or a word's worth of depth by width, or the
  // transposed sums.
  schedule.stage_bytes =
      after(staging.strip_offset,
            std::max({lanes * staging.row_pitch, std::max(rows, columns) + (4 * lanes),
                      transposes_sums ? schedule.accumulator_elements : 0}));
}

}  // namespace tilepool
