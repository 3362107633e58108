#include "core/schedule/cpu/cut.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "core/arithmetic.h"
#include "core/kernel/declined.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/in_place.h"
#include "core/schedule/cpu/order.h"
#include "core/schedule/cpu/pairwise.h"
#include "core/schedule/cpu/preference.h"
#include "core/schedule/cpu/rowwise.h"
#include "core/schedule/cpu/scan.h"
#include "core/schedule/cpu/sliding.h"
#include "core/schedule/cpu/staged.h"
#include "core/schedule/cpu/summation.h"
#include "core/schedule/cpu/transposing.h"
#include "core/schedule/setting.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Joins the stated levels and the preferred ones into the levels that a plan reports, and the
// loops that run. They differ where a step must be cut by an edge that the rules of a
// partitioning do not allow, such as one below a prime: that cut is a loop, but no level.
class Joiner {
 public:
  Joiner(const Partitioning& given, const Stated& stated, const Preference& preferred,
         Edges extents)
      : given_(given),
        stated_(stated),
        preferred_(preferred),
        extents_(std::move(extents)),
        box_(extents_),
        above_(extents_.size()) {}

  // With `reports` false, the partitioning is uncut, and stays so.
  Cuts Run(bool reports) {
    const std::vector<Level>& levels = given_.cuts().levels;
    if (reports && (levels.empty() || levels.front().takers != Takers::kCubes)) Add(Cubes());
    for (Level level : levels) {
      // A CPU's worker fills its one stage itself.
      level.stages = level.fillers = std::nullopt;
      level.delivery = level.delivery == Delivery::kAuto ? Delivery::kAuto : Delivery::kSync;
      if (level.takers != Takers::kUnits) Add(std::move(level));
    }
    for (const Edges& walk : preferred_.walks) AddWalk(walk, reports);
    if (!levels.empty() && levels.back().takers == Takers::kUnits) {
      levels_.push_back(levels.back());
    } else if (reports) {
      AddInnerLevel(Takers::kUnits, preferred_.units, given_.space(), levels_);
    }
    if (levels.empty() && reports) AddSplit();
    return {.levels = std::move(levels_), .grid = given_.cuts().grid, .leaf = preferred_.leaf};
  }

  [[nodiscard]] const std::vector<Loop>& loops() const { return loops_; }

 private:
  [[nodiscard]] int rank() const { return given_.space().rank(); }
  [[nodiscard]] const Axis& axis(int position) const { return given_.space().axis(position); }

  [[nodiscard]] Level Cubes() const {
    Level cubes;
    for (int i = 0; i < given_.result_rank(); ++i) {
      const int64_t edge = RoundUp(preferred_.cube[i], std::max<int64_t>(stated_.outermost[i], 1));
      if (edge < extents_[i]) cubes.edges.push_back({.axis = axis(i), .size = edge});
    }
    return cubes;
  }

  void Add(Level level) {
    for (int i = 0; i < rank(); ++i) {
      const std::optional<int64_t> edge = Find(level.edges, axis(i));
      if (!edge) continue;
      if (level.takers != Takers::kCubes && *edge < box_[i])
        loops_.push_back({.axis = i, .edge = *edge});
      box_[i] = std::min(box_[i], *edge);
      above_[i] = *edge;
    }
    levels_.push_back(std::move(level));
  }

  void AddWalk(const Edges& edges, bool reports) {
    Level walk{.takers = Takers::kWalk};
    for (int i = 0; i < rank(); ++i) {
      int64_t edge = edges[i];
      // A split needs steps to share out.
      const int64_t runs = std::max(Find(given_.cubes().across, axis(i)).value_or(1), int64_t{1});
      if (runs > 1 && above_[i] == 0)
        edge = std::min(edge, RoundUp(CeilDivide(extents_[i], runs), preferred_.granule[i]));
      if (edge >= box_[i]) continue;
      if (const std::optional<int64_t> legal = LegalEdge(i, edge); legal && reports) {
        edge = above_[i] = *legal;
        walk.edges.push_back({.axis = axis(i), .size = edge});
      }
      loops_.push_back({.axis = i, .edge = edge});
      box_[i] = edge;
    }
    if (!walk.edges.empty()) levels_.push_back(std::move(walk));
  }

  // An edge that is at most `edge`, and not far below it, that fits between its neighbours.
  [[nodiscard]] std::optional<int64_t> LegalEdge(int i, int64_t edge) const {
    if (stated_.units[i] > edge) return std::nullopt;
    const int64_t granule = std::max<int64_t>(
        std::lcm(preferred_.granule[i], std::max<int64_t>(stated_.units[i], 1)), 1);
    for (int64_t legal = edge / granule * granule; legal > 0 && 2 * legal >= edge;
         legal -= granule) {
      if (above_[i] % legal == 0) return legal;
    }
    return std::nullopt;
  }

  // Splits the reduced axis that has the most steps.
  void AddSplit() {
    std::optional<AxisSize> best;
    for (int i = given_.result_rank(); i < rank(); ++i) {
      const int64_t runs =
          above_[i] == 0 ? 1 : std::min(preferred_.splits, CeilDivide(extents_[i], above_[i]));
      if (runs > (best ? best->size : 1)) best = {.axis = axis(i), .size = runs};
    }
    if (best) levels_.front().across.push_back(*best);
  }

  const Partitioning& given_;
  const Stated& stated_;
  const Preference& preferred_;
  Edges extents_;
  Edges box_;    // The largest box that the loops so far leave.
  Edges above_;  // The last edge among the levels so far, or 0.
  std::vector<Level> levels_;
  std::vector<Loop> loops_;
};

// Gives each box of results whose sums are under way at the same time an accumulator of its own.
void CountAccumulators(CpuSchedule& schedule) {
  const Kernel& kernel = *schedule.kernel;
  std::vector<Loop>& loops = schedule.loops;
  Edges box = ExtentsOf(kernel);
  for (int i = 0; i < kernel.result_rank; ++i) box[i] = schedule.launcher.Edge(i);
  bool in_walk = schedule.launcher.partials() > 0;
  schedule.accumulators = 1;
  for (Loop& loop : loops) {
    const int64_t count = CeilDivide(std::exchange(box[loop.axis], loop.edge), loop.edge);
    in_walk |= loop.axis >= kernel.result_rank;
    if (!in_walk || loop.axis >= kernel.result_rank) continue;
    loop.accumulator_stride = schedule.accumulators;
    schedule.accumulators = SaturatingMultiply(schedule.accumulators, count);
  }
}

// Finds what the kernel's source may assume of every step.
void FindAlignment(CpuSchedule& schedule, const Preference& preferred, int lanes) {
  const Kernel& kernel = *schedule.kernel;
  const Edges extents = ExtentsOf(kernel);
  const bool all_static = std::ranges::none_of(schedule.graph.axes(), &GraphAxis::is_dynamic);
  for (int i = 0; i < kernel.rank(); ++i) {
    const Launcher& launcher = schedule.launcher;
    int64_t common = launcher.IsCut(i) ? launcher.Edge(i) : 0;
    for (const Loop& loop : schedule.loops)
      common = loop.axis == i ? std::gcd(common, loop.edge) : common;
    // Edges follow dynamic extents and the source must not, so beside those only granules count.
    const bool is_static = !schedule.graph.axes()[i].is_dynamic();
    const bool granular = is_static && preferred.granule[i] >= extents[i];
    if (common % lanes == 0 && (all_static || granular || preferred.granule[i] % lanes == 0))
      schedule.aligned |= Only(i);
    const bool chained = schedule.chain.size() > 1 && std::ranges::count(schedule.chain, i) > 0;
    if (common == 0 && !chained && (all_static || granular)) schedule.whole |= Only(i);
  }
}

// Whether the result will have left the caches before it is read.
bool Streams(const CpuSchedule& schedule, const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  const auto reads_result = [&](NodeId id) {
    return graph[id].IsLoad() && graph[id].index == kernel.store().slot;
  };
  const double elements = VolumeOf(
      ExtentsOf(kernel),
      kernel.Is<Scan>() ? kernel.left : OrderWith(graph[kernel.store().position].axes, -1));
  return elements * BitsOf(kernel.store().dtype) / 8 >
             static_cast<double>(target.shared_cache_bytes) &&
         std::ranges::none_of(graph.Reach(schedule.Roots()), reads_result);
}

// A product's siblings share its loop only where that is in place, and has a register for each sum.
absl::StatusOr<Preference> PreferForProduct(CpuSchedule& schedule, const Contract& contract,
                                            const Stated& stated, const Target& target) {
  const Graph& graph = schedule.kernel->graph;
  const double rows = std::min(graph.TypicalVolume(contract.product.row_axes),
                               graph.TypicalVolume(contract.product.column_axes));
  const auto sums = static_cast<double>(contract.reduction.Terms().size());
  std::optional<Preference> staged = PreferStaged(schedule, contract, stated, target);
  if (sums > 1 && (staged || 2 * rows * sums > target.registers))
    return Declined("products of many rows run faster apart");
  return staged ? *std::move(staged) : PreferInPlace(schedule, stated, target);
}

// Chooses the main loop, and returns the edges that it prefers.
absl::StatusOr<Preference> Prefer(CpuSchedule& schedule, const Stated& stated,
                                  const Target& target) {
  using Answer = absl::StatusOr<Preference>;
  if (schedule.kernel->Is<Reduce>() || schedule.kernel->Is<Contract>()) {
    if (std::optional<Preference> sliding = PreferSliding(schedule, stated, target))
      return *std::move(sliding);
  }
  return std::visit(
      absl::Overload(
          [&](const Map&) -> Answer {
            std::optional<Preference> transposing = PreferTransposing(schedule, target);
            return transposing ? *std::move(transposing) : PreferInPlace(schedule, stated, target);
          },
          [&](const Reduce&) -> Answer { return PreferInPlace(schedule, stated, target); },
          [&](const Contract& contract) {
            return PreferForProduct(schedule, contract, stated, target);
          },
          [&](const Rowwise& rowwise) -> Answer {
            if (stated.leaf == Leaf::kMma) return Declined("the stated leaf is for products");
            std::optional<Preference> sweeping = PreferRowwise(schedule, rowwise, target);
            if (sweeping) return *std::move(sweeping);
            return Declined("the rows are too long, or too few to keep the cores busy");
          },
          [&](const Scan& scan) -> Answer { return PreferScan(schedule, scan, target); },
          [&](const Order& order) -> Answer { return PreferOrder(schedule, order, target); },
          [&](const Tally& tally) -> Answer { return PreferTally(schedule, tally, target); },
          [&](const Pairwise& pairwise) {
            return PreferPairwise(schedule, pairwise, stated, target);
          }),
      schedule.kernel->family);
}

}  // namespace

absl::Status CutForCpu(CpuSchedule& schedule, const Partitioning& given, bool uncut,
                       const Target& target) {
  const Kernel& kernel = *schedule.kernel;
  const Space& space = given.space();
  const Stated stated = Stated::From(given, uncut);

  ASSIGN_OR_RETURN(const Preference preferred, Prefer(schedule, stated, target));

  Joiner joiner(given, stated, preferred, ExtentsOf(kernel));
  Cuts cuts = joiner.Run(!uncut);
  if (stated.leaf != Leaf::kAuto) cuts.leaf = stated.leaf;
  ASSIGN_OR_RETURN(Partitioning partitioning,
                   Partitioning::Make(space, kernel.result_rank, std::move(cuts)));
  ASSIGN_OR_RETURN(schedule.launcher,
                   Launcher::Make(std::move(partitioning), space.sizes(), target.limits()));
  if (stated.leaf == Leaf::kMma && preferred.leaf != Leaf::kMma) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "on %s the mma leaf is for sums of products of %s, and this %s kernel is not one",
        target.name, target.dots_bf16 ? "bf16 values or of 8-bit integers" : "8-bit integers",
        NameOf(kernel.family)));
  }

  schedule.loops = joiner.loops();
  CountAccumulators(schedule);
  FindAlignment(schedule, preferred, target.lanes);
  Edges step = ExtentsOf(kernel);
  for (int i = 0; i < kernel.result_rank; ++i) step[i] = schedule.launcher.Edge(i);
  for (const Loop& loop : schedule.loops) step[loop.axis] = loop.edge;
  std::visit(absl::Overload([&](InPlace&) { SizeInPlace(schedule, step); },
                            [&](Staging& staging) { SizeStaged(schedule, staging, step, target); },
                            // Its lines start anywhere in a patch.
                            [&](Sliding&) { schedule.aligned = 0; },
                            [&](Scanning&) { SizeScan(schedule, step, target); },
                            [&](Ordering&) { SizeOrder(schedule, step); },
                            [&](Scoring& blocks) { SizePairwise(schedule, blocks, step, target); },
                            [](auto&) {}),  // The others' sizes do not follow the step.
             schedule.main_loop);
  LimitRunsOnCpu(schedule, step, target);
  schedule.streams = Streams(schedule, target);
  return absl::OkStatus();
}

}  // namespace tilepool
