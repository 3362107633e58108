#include "core/plan/cpu/staged.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/plan/cpu/cost.h"
#include "core/plan/cpu/leaf.h"

// A worker keeps a step's columns staged in its own cache while the rows go by, a few register
// blocks at a time:
//
//   cubes(rows, columns)  walk(depth)  walk(rows)  units(rows, columns)

// NOLINTBEGIN(bugprone-unchecked-optional-access): only contractions get past PreferStaged.
namespace tilepool {
namespace {

constexpr double kMostInPlace = 4;  // With no more rows or columns than this, nothing is staged.
// With no more rows than this, the columns come straight from memory, and that sets the pace.
constexpr double kFewRows = 128;
constexpr int kMostBlockRows = 16;
constexpr int kMostRowsInPlace =
    8;  // Rows of a tensor may all fall in one set of the nearest cache.
constexpr double kMostCubeRows = 2048;
constexpr double kMostStepRows = 96;
constexpr double kMostStepColumns = 1024;

// In words.
constexpr double kUsualDepth = 256;
constexpr double kShallowDepth = 32;
constexpr int64_t kMostDepthWords = 1024;
constexpr double kRowRoom = 10240;  // For a step's rows.

// In multiply-adds of words. A smaller step would not hide its call.
constexpr double kLeastStepWork = 1e6;

constexpr double kTransposingCost = 3;  // Of a line, as LineCost counts.
// Staging an element takes about as long as this many multiply-adds.
constexpr double kStagingCost = 16;
constexpr double kLeastCubeTime = 8e3;  // In nanoseconds.

struct Groups {
  AxisOrder batches, rows, columns;
};

Groups GroupsOf(const Kernel& kernel) {
  Groups groups;
  for (const int axis : kernel.nest.results) {
    if (Has(kernel.contraction->row_axes, axis)) {
      groups.rows.push_back(axis);
    } else {
      (Has(kernel.contraction->column_axes, axis) ? groups.columns : groups.batches)
          .push_back(axis);
    }
  }
  return groups;
}

// How many of the leaf's operands make a word.
int PerWord(const Kernel& kernel) {
  return BitsOf(kernel.reduction->type) / BitsOf(kernel.nest.staging->row_type);
}

class StagedPlanner {
 public:
  StagedPlanner(Kernel& kernel, const Constraints& constraints, const Target& target)
      : kernel_(kernel),
        graph_(kernel.graph),
        contraction_(*kernel.contraction),
        staging_(kernel.nest.staging.emplace()),
        constraints_(constraints),
        target_(target),
        extents_(ExtentsOf(kernel)) {}

  Preference Run() {
    Orient();
    ChooseTypes();
    ChooseOrders();
    groups_ = GroupsOf(kernel_);
    staging_.rows_in_place = CanReadRowsInPlace();
    ChooseBlock();
    staging_.rows_in_place &= staging_.block_rows <= kMostRowsInPlace;
    return ChooseEdges();
  }

 private:
  // The most rows or columns that a step can have, as far as the source may know.
  [[nodiscard]] double Reach(AxisSet axes) const {
    double reach = 1;
    for (const int axis : Members(axes)) {
      const int64_t stated = constraints_.innermost[axis];
      reach *= static_cast<double>(
          std::clamp<int64_t>(graph_.axes()[axis].typical(), 1, stated > 0 ? stated : kTooMany));
    }
    return reach;
  }

  // Columns fill the lanes, and results are written along them.
  void Orient() {
    const double depth = std::max(graph_.TypicalVolume(kernel_.reduced_axes()), 1.0);
    const auto cost = [&](NodeId operand, AxisSet columns, AxisSet rows) {
      const bool transposes =
          FindCheapestLine(kernel_, {operand}, kernel_.reduced_axes(), target_.lanes).cost <
          FindCheapestLine(kernel_, {operand}, columns, target_.lanes).cost;
      const double staging =
          transposes ? kTransposingCost * depth / target_.lanes / Reach(rows) : 0;
      const double count = Reach(columns);
      const double lines = std::ceil(count / target_.lanes);
      return staging + (0.5 * depth * lines / count) +
             FindCheapestLine(kernel_, {}, columns, target_.lanes).cost;
    };
    if (cost(contraction_.rows, contraction_.row_axes, contraction_.column_axes) <
        cost(contraction_.columns, contraction_.column_axes, contraction_.row_axes)) {
      std::swap(contraction_.rows, contraction_.columns);
      std::swap(contraction_.row_axes, contraction_.column_axes);
    }
  }

  void ChooseTypes() {
    const Reduction& reduction = *kernel_.reduction;
    const auto rows = DotType(graph_, reduction, contraction_.rows, contraction_.columns, target_);
    const auto columns =
        DotType(graph_, reduction, contraction_.columns, contraction_.rows, target_);
    const bool dots = rows && columns && constraints_.leaf != Leaf::kFma;
    staging_.row_type = dots ? *rows : reduction.type;
    staging_.column_type = dots ? *columns : reduction.type;
    staging_.row_pitch = kMostDepthWords + target_.lanes;
    if (!dots) return;
    if (*rows == Dtype::kBf16) {
      for (NodeId* operand : {&contraction_.rows, &contraction_.columns}) {
        if (!IsExactInBf16(graph_, *operand)) *operand = graph_.Cast(*operand, Dtype::kBf16);
      }
    } else if (*rows == *columns) {
      staging_.biased = true;
      staging_.row_type = *rows == Dtype::kI8 ? Dtype::kU8 : Dtype::kI8;
    }
  }

  void ChooseOrders() {
    const int lanes = target_.lanes;
    const double rows = Reach(contraction_.row_axes);
    const double columns = Reach(contraction_.column_axes);
    const int column_axis = FindCheapestLine(kernel_, {}, contraction_.column_axes, lanes).axis;
    const CheapestLine by_row =
        FindCheapestLine(kernel_, {contraction_.rows}, contraction_.row_axes, lanes);
    const CheapestLine by_column =
        FindCheapestLine(kernel_, {contraction_.columns}, Only(column_axis), lanes);

    // Both operands must take the depth in one order.
    double least = HUGE_VAL;
    for (const int axis : Members(kernel_.reduced_axes())) {
      const double row_cost =
          FindCheapestLine(kernel_, {contraction_.rows}, Only(axis), lanes).cost;
      const double column_cost =
          FindCheapestLine(kernel_, {contraction_.columns}, Only(axis), lanes).cost;
      const double cost = (rows * std::min(row_cost, by_row.cost)) +
                          (columns * std::min(column_cost, by_column.cost));
      if (cost > least) continue;
      least = cost;
      kernel_.nest.reduced = OrderWith(kernel_.reduced_axes(), axis);
      staging_.rows_by_depth = row_cost <= by_row.cost;
      staging_.columns_by_depth = column_cost < by_column.cost;
    }

    AxisOrder& results = kernel_.nest.results;
    results =
        OrderWith(kernel_.result_axes() & ~contraction_.row_axes & ~contraction_.column_axes, -1);
    for (const int axis :
         OrderWith(contraction_.row_axes, staging_.rows_by_depth ? -1 : by_row.axis))
      results.push_back(axis);
    for (const int axis : OrderWith(contraction_.column_axes, column_axis)) results.push_back(axis);
    kernel_.nest.line_axis = column_axis;
  }

  [[nodiscard]] bool CanReadRowsInPlace() const {
    const Node& load = graph_[contraction_.rows];
    if (load.op != Op::kLoad || !graph_.IsTrue(load.operands[1]) ||
        load.dtype != staging_.row_type || staging_.biased || !staging_.rows_by_depth ||
        groups_.rows.size() != 1 || kernel_.nest.reduced.size() != 1) {
      return false;
    }
    const NodeId position = load.operands[0];
    return !graph_[position].reads &&
           FlowsAlong(graph_, kernel_.nest.reduced[0])[position].IsContiguous() &&
           FlowsAlong(graph_, groups_.rows[0])[position].form == Flow::Form::kRamp;
  }

  [[nodiscard]] bool Fits(int64_t rows, int64_t lines) const {
    // Beside the sums: a line of each column, a row's value, and one more where add and multiply
    // differ.
    const int spare = kernel_.reduction->monoid == Monoid::kSum && target_.lanes > 4 ? 1 : 2;
    const int registers = target_.registers * 32 / BitsOf(kernel_.reduction->type);
    return rows <= kMostBlockRows && lines <= registers &&
           ((rows + 1) * lines) + spare <= registers;
  }

  // The block that takes the least time over a step, unless the units state one that fits.
  void ChooseBlock() {
    const auto stated = [&](const AxisOrder& axes) {
      int64_t count = 1;
      for (const int axis : axes) count = SaturatingMultiply(count, constraints_.units[axis]);
      return count;
    };
    const int64_t stated_rows = stated(groups_.rows);
    const int64_t stated_lines = CeilDivide(stated(groups_.columns), target_.lanes);
    if (stated_rows > 0 && stated_lines > 0 && Fits(stated_rows, stated_lines)) {
      staging_.block_rows = static_cast<int>(stated_rows);
      staging_.block_lines = static_cast<int>(stated_lines);
      return;
    }
    const double latency = PerWord(kernel_) > 1 ? 6.5 : 4.5;
    double least = HUGE_VAL;
    for (int lines = 1; lines <= 4; ++lines) {
      for (int rows = 1; Fits(rows, lines); ++rows) {
        const double panels = std::ceil(Reach(contraction_.column_axes) / (lines * target_.lanes));
        const double blocks = std::ceil(Reach(contraction_.row_axes) / rows) * panels;
        // Two multiply-adds issue in a cycle and take four or more. Loads are not quite free, least
        // of all the columns', which come from further away.
        double cycles = std::max({rows * lines / 2.0, (rows + lines) / 2.0, latency}) +
                        (0.1 * rows) + (0.15 * lines);
        if (!staging_.rows_in_place || rows > kMostRowsInPlace) cycles += 0.25 * rows / panels;
        if (blocks * cycles >= least) continue;
        least = blocks * cycles;
        staging_.block_rows = rows;
        staging_.block_lines = lines;
      }
    }
  }

  [[nodiscard]] Preference ChooseEdges() const {
    const int per_word = PerWord(kernel_);
    const AxisOrder& reduced = kernel_.nest.reduced;
    Preference preferred{.units = Edges(kernel_.rank()),
                         .granule = Edges(kernel_.rank(), 1),
                         .leaf = per_word > 1 ? Leaf::kMma : Leaf::kFma};
    preferred.granule[groups_.rows.back()] = staging_.block_rows;
    preferred.granule[groups_.columns.back()] = int64_t{staging_.block_lines} * target_.lanes;
    preferred.granule[reduced.back()] = target_.lanes;
    if (groups_.rows.size() == 1 && groups_.columns.size() == 1) {
      for (const int axis : {groups_.rows[0], groups_.columns[0]})
        preferred.units[axis] = preferred.granule[axis];
    }

    Edges step = preferred.granule;
    const double most_columns = GrowStep(step);

    const int word_bytes = BitsOf(kernel_.reduction->type) / 8;
    const double term_time = 2.0 * word_bytes / 4 / (per_word * target_.lanes * 16);
    const double depth_time = term_time * VolumeOf(extents_, reduced);
    kernel_.nest.cost = depth_time * TileCost(extents_) * VolumeOf(extents_, groups_.batches);
    const int workers = kernel_.nest.cost < 2 * kLeastCubeTime ? 1 : target_.workers;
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

  // Sets a step's depth and rows, and returns how many columns it has room for.
  double GrowStep(Edges& step) const {
    const AxisOrder& reduced = kernel_.nest.reduced;
    const double cache =
        static_cast<double>(target_.stage_cache_bytes) * 8 / BitsOf(kernel_.reduction->type);
    const double rows = VolumeOf(extents_, groups_.rows);
    const double columns = VolumeOf(extents_, groups_.columns);
    const bool few_rows = rows <= kFewRows && rows < columns;

    // Whichever operand streams from memory should come in long runs.
    double depth = kUsualDepth;
    if (few_rows) {
      depth = staging_.columns_by_depth ? 2 * kUsualDepth : std::max(kShallowDepth, 2 * rows);
    } else if (staging_.rows_by_depth) {
      depth = std::clamp<double>(cache / 4 / columns, kUsualDepth, kMostDepthWords);
    }
    Grow(step, extents_, reduced, depth * PerWord(kernel_));
    const bool is_only_step = VolumeOf(step, reduced) == VolumeOf(extents_, reduced);
    depth = VolumeOf(step, reduced) / PerWord(kernel_);

    // With few rows, the next step's columns are on their way into the cache as well.
    const double room = cache / (few_rows ? 4 : 2) / depth;
    const double most_columns =
        std::max(std::min(room, kMostStepColumns), VolumeOf(step, groups_.columns));
    const double for_one_row = depth * std::min(columns, most_columns);
    const double by_depth = std::min(
        std::max(kLeastStepWork / for_one_row, is_only_step ? 0 : kRowRoom / depth), kMostStepRows);
    double most_rows = staging_.rows_by_depth ? by_depth : 2 * kMostStepRows;
    if (few_rows) most_rows = rows;
    Grow(step, extents_, groups_.rows, most_rows);
    return most_columns;
  }

  // The tile that finishes the last wave soonest. Smaller ones share out better, but stage more.
  [[nodiscard]] Edges ChooseCube(const Edges& step, double most_columns, int workers) const {
    const double rows = VolumeOf(extents_, groups_.rows);
    const double columns = VolumeOf(extents_, groups_.columns);
    Edges best;
    double least = HUGE_VAL;
    for (int more_rows = 0; more_rows <= workers; more_rows += 1 + (more_rows / 4)) {
      for (int more_columns = 0; more_columns <= workers; more_columns += 1 + (more_columns / 4)) {
        Edges cube = step;
        GrowToPieces(cube, groups_.rows, std::ceil(rows / kMostCubeRows) + more_rows, HUGE_VAL);
        GrowToPieces(cube, groups_.columns, std::ceil(columns / most_columns) + more_columns,
                     1.25 * most_columns);
        const double time = std::ceil(TileCount(cube) / workers) * TileCost(cube);
        if (time < least) {
          least = time;
          best = std::move(cube);
        }
      }
    }
    return best;
  }

  // Grows `edges` so that they cut the axes of `order` into about `pieces` boxes of at most `most`.
  void GrowToPieces(Edges& edges, const AxisOrder& order, double pieces, double most) const {
    const double granule = VolumeOf(edges, order);
    const double budget = std::ceil(VolumeOf(extents_, order) / pieces / granule) * granule;
    Grow(edges, extents_, order, std::min(budget, most));
  }

  [[nodiscard]] double TileCount(const Edges& cube) const {
    double tiles = 1;
    for (const int axis : kernel_.nest.results)
      tiles *= static_cast<double>(CeilDivide(extents_[axis], cube[axis]));
    return tiles;
  }

  // In multiply-adds, for each point of depth.
  [[nodiscard]] double TileCost(const Edges& cube) const {
    const double width = staging_.block_lines * target_.lanes;
    const double rows =
        std::ceil(VolumeOf(cube, groups_.rows) / staging_.block_rows) * staging_.block_rows;
    const double columns = std::ceil(VolumeOf(cube, groups_.columns) / width) * width;
    return (rows * columns) + (kStagingCost * (rows + columns));
  }

  Kernel& kernel_;
  Graph& graph_;
  Contraction& contraction_;
  Staging& staging_;
  const Constraints& constraints_;
  const Target& target_;
  Edges extents_;
  Groups groups_;
};

}  // namespace

std::optional<Preference> PreferStaged(Kernel& kernel, const Constraints& constraints,
                                       const Target& target) {
  if (!kernel.contraction) return std::nullopt;
  const double reuse = std::min(kernel.graph.TypicalVolume(kernel.contraction->row_axes),
                                kernel.graph.TypicalVolume(kernel.contraction->column_axes));
  if (reuse <= kMostInPlace && constraints.leaf != Leaf::kMma) return std::nullopt;
  return StagedPlanner(kernel, constraints, target).Run();
}

void SizeStaged(Kernel& kernel, const Edges& step, const Target& target) {
  Nest& nest = kernel.nest;
  Staging& staging = *nest.staging;
  const Groups groups = GroupsOf(kernel);
  const auto count = [&](const AxisOrder& axes) {
    return static_cast<int64_t>(VolumeOf(step, axes));
  };
  const int64_t word_bytes = BitsOf(kernel.reduction->type) / 8;
  const int64_t lanes = target.lanes;
  const int64_t rows = RoundUp(count(groups.rows), staging.block_rows);
  const int64_t columns = RoundUp(count(groups.columns), staging.block_lines * lanes);
  // Panels are written in whole lines, and may end with the bias's correction.
  const int64_t panel_words =
      RoundUp(CeilDivide(count(nest.reduced), PerWord(kernel)), lanes) + lanes;
  const auto after = [&](int64_t offset, int64_t words) {
    return RoundUp(offset + (words * word_bytes), 128);
  };

  nest.slab_elements = RoundUp(rows * columns, 32);
  nest.slab_bytes = nest.slab_elements * word_bytes;
  staging.columns_offset = after(0, rows * std::max(panel_words, staging.row_pitch));
  staging.strip_offset = after(staging.columns_offset, columns * panel_words);
  // A strip holds a line's worth of columns by depth, or a word's worth of depth by width.
  nest.stage_bytes = after(staging.strip_offset, std::max(lanes * staging.row_pitch,
                                                          std::max(rows, columns) + (4 * lanes)));
}

}  // namespace tilepool
// NOLINTEND(bugprone-unchecked-optional-access)
