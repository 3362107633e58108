#include "core/schedule/cuda/levels.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"
#include "core/schedule/setting.h"

namespace tilepool {
namespace {

constexpr int64_t kStripWidth = 8;

// With the edges of `choice` on the axes [begin, end) that they cut.
Level OuterLevel(Takers takers, const GpuSchedule& schedule, const Partitioning& given,
                 const Choice& choice, int begin, int end) {
  Level level{.takers = takers};
  for (int axis = begin; axis < end; ++axis) {
    const GraphAxis& about = schedule.graph.axes()[axis];
    const std::optional<int64_t> inner = given.OutermostEdge(axis);
    if (choice.outer[axis] == 0 || (inner && takers == Takers::kWalk)) continue;
    const int64_t edge = RoundUp(choice.outer[axis], inner.value_or(1));
    if (edge < about.extent || about.is_dynamic() || (choice.nest.is_staged() && edge > 1))
      level.edges.push_back({.axis = about.label, .size = edge});
  }
  return level;
}

// Splits the reduced axes that have the most steps first.
void AddSplits(const Kernel& kernel, const Level& walk, int64_t splits, Level& cubes) {
  std::vector<AxisSize> steps;
  for (const GraphAxis& axis : kernel.graph.axes()) {
    if (const auto edge = Find(walk.edges, axis.label))
      steps.push_back({.axis = axis.label, .size = CeilDivide(axis.extent, *edge)});
  }
  std::ranges::stable_sort(steps, std::greater(), &AxisSize::size);
  for (const auto& [axis, count] : steps) {
    const int64_t runs = std::min({splits, count, kTooMany / std::max<int64_t>(count, 1)});
    if (runs < 2) return;
    cubes.across.push_back({.axis = axis, .size = runs});
    splits /= runs;
  }
}

}  // namespace

Cuts JoinLevels(const GpuSchedule& schedule, const Partitioning& given, const Stated& stated,
                const Choice& choice, const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  const GpuNest& nest = choice.nest;
  Cuts cuts = given.cuts();
  cuts.leaf = nest.is_staged() ? nest.staging().leaf : Leaf::kFma;
  if (stated.uncut) return cuts;

  std::vector<Level>& levels = cuts.levels;
  const bool chooses_cubes = levels.empty() || levels.front().takers != Takers::kCubes;
  if (chooses_cubes)
    levels.insert(levels.begin(),
                  OuterLevel(Takers::kCubes, schedule, given, choice, 0, kernel.result_rank));
  const Level walk =
      OuterLevel(Takers::kWalk, schedule, given, choice, kernel.result_rank, kernel.rank());
  if (!walk.edges.empty() && levels.size() < kMostLevels - 2)
    levels.insert(levels.begin() + 1, walk);
  if (!stated.has_planes && !stated.has_units)
    AddInnerLevel(Takers::kPlanes, choice.planes, given.space(), levels);
  if (!stated.has_units) AddInnerLevel(Takers::kUnits, choice.units, given.space(), levels);
  if (stated.anything) return cuts;

  AddSplits(kernel, walk, choice.splits, levels.front());
  // Where tiles take several waves, those of a wave should share their operands. Cubes with
  // fillers stay, so that one tile's drain overlaps the next one's loads.
  const int64_t wave = int64_t{gpu.multiprocessors} * nest.resident;
  if (!nest.is_staged() || nest.staging().skips_stages ||
      BlocksOn(kernel, nest.block, nest.results) <= wave)
    return cuts;
  if (!kernel.Is<Pairwise>()) levels.front().swizzle = kStripWidth;
  // Bounded walks differ in length, which the device evens out if each tile has a cube. The last
  // rows tend to have the longest, so they go first.
  const std::optional<WalkBounds> bounds = schedule.bounds;
  if (!bounds && nest.staging().about_leaf().has_fillers) cuts.grid = wave;
  for (const int axis : nest.staging().rows().axes) {
    if (bounds && Has(schedule.graph[bounds->end].axes, axis))
      levels.front().reversed.push_back(schedule.graph.axes()[axis].label);
  }
  return cuts;
}

void ReportDelivery(const GpuNest& nest, Cuts& cuts) {
  Level* last = nullptr;
  for (Level& level : cuts.levels) {
    if (level.takers != Takers::kWalk) continue;
    if (last == nullptr || level.stages || level.fillers || level.delivery != Delivery::kAuto)
      last = &level;
    level.stages = level.fillers = std::nullopt;
    if (level.delivery != Delivery::kAuto)
      level.delivery = nest.is_staged() ? Delivery::kAuto : Delivery::kSync;
  }
  if (last == nullptr || !nest.is_staged()) return;
  last->stages = nest.staging().stages;
  last->delivery =
      std::ranges::max(nest.staging().operands | std::views::transform(&GpuOperand::delivery));
  if (nest.staging().fillers > 0) last->fillers = nest.staging().fillers;
}

}  // namespace tilepool
