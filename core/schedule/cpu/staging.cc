#include "core/schedule/cpu/staging.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/ir/analysis/precision.h"
#include "core/schedule/chain.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/leaf.h"

namespace tilepool {
namespace {

constexpr int kMostBlockRows = 16;
constexpr int kMostRowsInPlace =
    8;  // Rows of a tensor may all fall in one set of the nearest cache.
constexpr double kLeastSegmentWords = 16;
constexpr double kTransposedSumsCost = 10;  // Of a line of sums.
constexpr double kTransposingCost = 3;      // Of a line, as LineCost counts.

// An order of some axes, and the cost of a point with lines along its end.
struct Lines {
  AxisOrder order;
  double cost = HUGE_VAL;
};

class StagingChooser {
 public:
  StagingChooser(CpuSchedule& schedule, const Contract& contract, const Stated& stated,
                 const Target& target)
      : schedule_(schedule),
        graph_(schedule.graph),
        reduction_(contract.reduction),
        staging_(schedule.main_loop.emplace<Staging>(Staging{.product = contract.product})),
        stated_(stated),
        target_(target) {}

  Staging& Run() {
    schedule_.permutes = true;
    if (!TakeBytes()) {
      staging_.uses_amx = target_.has_amx && Dots();
      Orient();
      ChooseTypes();
    }
    staging_.row_pitch = kMostDepthWords + target_.lanes;
    ChooseOrders();
    groups_ = GroupsOf(schedule_, staging_);
    staging_.rows_in_place = !FindRowRun(schedule_, staging_, Coverable()).empty();
    if (staging_.uses_amx) {
      ChooseAmxBlock();
    } else {
      ChooseBlock();
      staging_.rows_in_place &= staging_.block_rows <= kMostRowsInPlace;
    }
    return staging_;
  }

 private:
  // The most rows or columns that a step can have, as far as the source may know.
  [[nodiscard]] double Reach(AxisSet axes) const {
    double reach = 1;
    for (const int axis : Members(axes)) {
      const int64_t stated_edge = stated_.innermost[axis];
      reach *= static_cast<double>(std::clamp<int64_t>(graph_.axes()[axis].typical(), 1,
                                                       stated_edge > 0 ? stated_edge : kTooMany));
    }
    return reach;
  }

  // The axes that a step can cover, as far as the source may know.
  [[nodiscard]] AxisSet Coverable() const {
    AxisSet axes = 0;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      const GraphAxis& about = graph_.axes()[axis];
      if (!about.is_dynamic() || about.typical() <= kMostWindow) axes |= Only(axis);
    }
    return axes;
  }

  // Of `roots`, or with none of the store, with `axis` last among `axes`.
  [[nodiscard]] Lines Along(absl::Span<const NodeId> roots, AxisSet axes, int axis) const {
    Lines lines{.order = OrderWith(axes, axis)};
    AxisSet run = 0;
    for (const int one : FindRun(schedule_, roots, lines.order, Coverable())) run |= Only(one);
    const LineCost line(schedule_, axis, target_.lanes);
    lines.cost = (roots.empty() ? line.OfStore() : line.Of(roots)) /
                 line.BusyLanes(graph_.TypicalVolume(run));
    return lines;
  }

  [[nodiscard]] Lines Cheapest(absl::Span<const NodeId> roots, AxisSet axes) const {
    Lines best;
    for (const int axis : Members(axes)) {
      if (Lines lines = Along(roots, axes, axis); lines.cost <= best.cost) best = std::move(lines);
    }
    return best;
  }

  // Of the store along `rows`, which takes a transpose of the sums.
  [[nodiscard]] Lines Transposed(AxisSet rows) const {
    Lines lines = Cheapest({}, rows);
    lines.cost += kTransposedSumsCost / target_.lanes;
    return lines;
  }

  // Columns fill the lanes, and results are best written along them.
  void Orient() {
    const double depth = std::max(graph_.TypicalVolume(kernel_.reduced_axes()), 1.0);
    const auto cost = [&](NodeId operand, AxisSet columns, AxisSet rows) {
      const bool transposes =
          Cheapest({operand}, kernel_.reduced_axes()).cost < Cheapest({operand}, columns).cost;
      const double staging =
          transposes ? kTransposingCost * depth / target_.lanes / Reach(rows) : 0;
      const double count = Reach(columns);
      const double lines = std::ceil(count / target_.lanes);
      const double multiplying = staging_.uses_amx ? 1.0 / 32 : 0.5;
      return staging + (multiplying * depth * lines / count) +
             std::min(Cheapest({}, columns).cost, Transposed(rows).cost);
    };
    if (cost(contraction_.rows, contraction_.row_axes, contraction_.column_axes) <
        cost(contraction_.columns, contraction_.column_axes, contraction_.row_axes)) {
      std::swap(contraction_.rows, contraction_.columns);
      std::swap(contraction_.row_axes, contraction_.column_axes);
    }
  }

  // Whether the operands are bytes with a scale for each group, and are to be multiplied as such.
  bool TakeBytes() {
    if (!reduction_.IsFloatSum() || reduction_.type != Dtype::kF32 || stated_.leaf == Leaf::kFma ||
        !graph_.IsTrue(reduction_.kept) || !(target_.dots_int8 || target_.dots_int16)) {
      return false;
    }
    for (const int axis : Members(kernel_.reduced_axes())) {
      const GraphAxis& about = graph_.axes()[axis];
      const bool has_whole_groups = !about.is_dynamic() && about.extent > 0 &&
                                    about.extent % kByteDotTerms == 0 &&
                                    stated_.innermost[axis] % kByteDotTerms == 0;
      if (has_whole_groups && !staging_.byte_groups)
        staging_.byte_groups = TakeByteGroups(graph_, contraction_, axis, target_);
    }
    if (!staging_.byte_groups) return false;
    staging_.uses_amx = target_.has_amx;
    staging_.row_type = target_.has_amx ? Dtype::kI8 : Dtype::kU8;
    staging_.column_type = Dtype::kI8;
    staging_.per_word = 4;
    return true;
  }

  // The types of the rows and of the columns, for a dot instruction.
  [[nodiscard]] std::array<std::optional<Dtype>, 2> DotTypes() const {
    return {DotType(graph_, reduction_, contraction_.rows, contraction_.columns, target_),
            DotType(graph_, reduction_, contraction_.columns, contraction_.rows, target_)};
  }

  [[nodiscard]] bool Dots() const {
    const auto [rows, columns] = DotTypes();
    return rows && columns && stated_.leaf != Leaf::kFma;
  }

  void ChooseTypes() {
    const auto [rows, columns] = DotTypes();
    const bool dots = Dots();
    staging_.row_type = dots && rows ? *rows : reduction_.type;
    staging_.column_type = dots && columns ? *columns : reduction_.type;
    staging_.per_word = BitsOf(reduction_.type) / BitsOf(staging_.row_type);
    if (!dots) return;
    if (rows == Dtype::kBf16) {
      for (NodeId* operand : {&contraction_.rows, &contraction_.columns}) {
        if (!IsExactIn(graph_, *operand, Dtype::kBf16))
          *operand = graph_.Cast(*operand, Dtype::kBf16);
      }
    } else if (rows == columns && rows != Dtype::kI16 && !staging_.uses_amx) {
      staging_.biased = true;
      staging_.row_type = rows == Dtype::kI8 ? Dtype::kU8 : Dtype::kI8;
    }
  }

  void ChooseOrders() {
    const double rows = Reach(contraction_.row_axes);
    const double columns = Reach(contraction_.column_axes);
    const Lines written = Cheapest({}, contraction_.column_axes);
    const Lines transposed = Transposed(contraction_.row_axes);
    const bool transposes_sums = transposed.cost < written.cost;
    const int column_axis =
        (transposes_sums ? Cheapest({contraction_.columns}, contraction_.column_axes) : written)
            .order.back();
    const Lines by_row =
        transposes_sums ? Along({contraction_.rows}, contraction_.row_axes, transposed.order.back())
                        : Cheapest({contraction_.rows}, contraction_.row_axes);
    const Lines by_column = Along({contraction_.columns}, contraction_.column_axes, column_axis);

    // Both operands must take the depth in one order.
    double least = HUGE_VAL;
    const AxisSet depth = kernel_.reduced_axes();
    const std::optional<ByteGroups>& bytes = staging_.byte_groups;
    for (const int axis : Members(bytes ? Only(bytes->axis) : depth)) {
      const double row_cost = Along({contraction_.rows}, depth, axis).cost;
      const double column_cost = Along({contraction_.columns}, depth, axis).cost;
      const double cost = (rows * std::min(row_cost, by_row.cost)) +
                          (columns * std::min(column_cost, by_column.cost));
      if (cost > least) continue;
      least = cost;
      schedule_.reduced = OrderWith(kernel_.reduced_axes(), axis);
      staging_.rows_by_depth = row_cost <= by_row.cost || bytes;
      staging_.columns_by_depth = column_cost < by_column.cost;
    }

    AxisOrder& results = schedule_.results;
    results =
        OrderWith(kernel_.result_axes() & ~contraction_.row_axes & ~contraction_.column_axes, -1);
    const auto append = [](AxisOrder& order, const AxisOrder& first, const AxisOrder& second) {
      order.insert(order.end(), first.begin(), first.end());
      order.insert(order.end(), second.begin(), second.end());
    };
    const AxisOrder row_order =
        OrderWith(contraction_.row_axes,
                  staging_.rows_by_depth && !transposes_sums ? -1 : by_row.order.back());
    const AxisOrder column_order = OrderWith(contraction_.column_axes, column_axis);
    if (transposes_sums) append(staging_.transposed = results, column_order, row_order);
    append(results, row_order, column_order);
    schedule_.line_axis = column_axis;
  }

  void ChooseAmxBlock() {
    const int side = target_.lanes;
    // Scaled sums are kept in vector registers, which have room for one AMX tile's.
    const bool is_wide = !staging_.byte_groups;
    staging_.block_rows = is_wide && Reach(contraction_.row_axes) > side ? 2 * side : side;
    staging_.block_lines = is_wide && Reach(contraction_.column_axes) > side ? 2 : 1;
    if (!staging_.rows_in_place) return;
    // An AMX tile's lines lie evenly apart, and each had best be one line of the cache.
    const Node& load = graph_[contraction_.rows];
    const Flow flow = FlowsAlong(graph_, groups_.rows.back())[load.operands[0]];
    staging_.rows_in_place = groups_.rows.size() == 1 && flow.form == Flow::Form::kRamp &&
                             !flow.step_is_dynamic &&
                             flow.step % (int64_t{side} * staging_.per_word) == 0;
  }

  [[nodiscard]] bool Fits(int64_t rows, int64_t lines) const {
    // Beside the sums: a line of each column, a row's value, and one more where add and multiply
    // differ.
    const bool fuses = reduction_.monoid == Monoid::kSum && target_.lanes > 4 &&
                       staging_.row_type != Dtype::kI16 && !staging_.byte_groups;
    const int spare = fuses ? 1 : 2;
    const int registers = target_.registers * 32 / BitsOf(reduction_.type);
    return rows <= kMostBlockRows && lines <= registers &&
           ((rows + 1) * lines) + spare <= registers;
  }

  // The block that takes the least time over a step, unless the units state one that fits.
  void ChooseBlock() {
    const auto stated = [&](const AxisOrder& axes) {
      int64_t count = 1;
      for (const int axis : axes) count = SaturatingMultiply(count, stated_.units[axis]);
      return count;
    };
    const int64_t stated_rows = stated(groups_.rows);
    const int64_t stated_lines = CeilDivide(stated(groups_.columns), target_.lanes);
    if (stated_rows > 0 && stated_lines > 0 && Fits(stated_rows, stated_lines)) {
      staging_.block_rows = static_cast<int>(stated_rows);
      staging_.block_lines = static_cast<int>(stated_lines);
      return;
    }
    const double latency = staging_.per_word > 1 ? 6.5 : 4.5;
    // Two multiply-adds issue in a cycle and take four or more. Loads are not quite free, least of
    // all the columns', which come from further away.
    const auto cycles = [&](int rows, int lines) {
      return std::max({rows * lines / 2.0, (rows + lines) / 2.0, latency}) + (0.1 * rows) +
             (0.15 * lines);
    };
    const double columns = std::ceil(Reach(contraction_.column_axes) / target_.lanes);  // Lines.
    double least = HUGE_VAL;
    for (int lines = 1; lines <= 4; ++lines) {
      for (int rows = 1; Fits(rows, lines); ++rows) {
        const double panels = std::ceil(columns / lines);
        const double rest = columns - ((panels - 1) * lines);
        const double last = std::min(cycles(rows, lines), rest * cycles(rows, 1));
        double time = ((panels - 1) * cycles(rows, lines)) + last;
        if (!staging_.rows_in_place || rows > kMostRowsInPlace) time += 0.25 * rows;
        time *= std::ceil(Reach(contraction_.row_axes) / rows);
        if (time >= least) continue;
        least = time;
        staging_.block_rows = rows;
        staging_.block_lines = lines;
      }
    }
  }

  CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  Graph& graph_;
  const Reduction& reduction_;
  Staging& staging_;
  Contraction& contraction_ = staging_.product;
  const Stated& stated_;
  const Target& target_;
  Groups groups_;
};

}  // namespace

Staging& ChooseStaging(CpuSchedule& schedule, const Contract& contract, const Stated& stated,
                       const Target& target) {
  return StagingChooser(schedule, contract, stated, target).Run();
}

Groups GroupsOf(const CpuSchedule& schedule, const Staging& staging) {
  Groups groups;
  for (const int axis : schedule.results) {
    if (Has(staging.product.row_axes, axis)) {
      groups.rows.push_back(axis);
    } else {
      (Has(staging.product.column_axes, axis) ? groups.columns : groups.batches).push_back(axis);
    }
  }
  return groups;
}

AxisOrder FindRowRun(const CpuSchedule& schedule, const Staging& staging, AxisSet whole) {
  const Graph& graph = schedule.graph;
  const Node& load = graph[staging.product.rows];
  if (load.op != Op::kLoad || load.dtype != staging.row_type || staging.biased ||
      staging.byte_groups || !staging.rows_by_depth) {
    return {};
  }
  const AxisOrder& depth = schedule.reduced;
  AxisOrder run = FindRunAt(schedule, load.operands[0], depth, whole);
  if (run == depth && graph.IsTrue(load.operands[1])) return run;
  if (staging.uses_amx || run.empty()) return {};

  const AxisSet padded = graph[load.operands[1]].axes;
  AxisSet axes = 0;
  for (const int axis : run) axes |= Only(axis);
  for (; std::popcount(axes & padded) > 1; run.erase(run.begin())) axes &= ~Only(run.front());
  const bool pays = graph.TypicalVolume(axes) >= kLeastSegmentWords * staging.per_word &&
                    !Has(padded, run.back());
  return pays ? run : AxisOrder();
}

}  // namespace tilepool
