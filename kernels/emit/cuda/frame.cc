#include "kernels/emit/cuda/frame.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/types/span.h"
#include "kernels/tile/cuda/room.h"

namespace tilepool {

namespace {

// With -1 for each number that follows a dynamic extent, and so must stay out of the source.
void AddTiling(const GpuSchedule& schedule, PlanWriter& plan) {
  const Tiling& tiling = schedule.tiling;
  const auto& axes = schedule.graph.axes();
  const bool all_static = std::ranges::none_of(axes, &GraphAxis::is_dynamic);
  const auto fixed = [&](int64_t value) { return all_static ? value : -1; };
  const auto one_or_fixed = [&](int64_t value) { return value == 1 ? 1 : fixed(value); };
  std::vector<tile::AxisCut> cuts;
  for (int axis = 0; const auto& [size, edge, count, runs] : tiling.axes) {
    const bool is_dynamic = axes[axis].is_dynamic();
    const bool stays_whole =
        !schedule.launcher.IsCut(axis) && (!is_dynamic || axis >= tiling.result_rank);
    cuts.push_back({.size = is_dynamic ? -1 : size,
                    .edge = stays_whole ? 0 : fixed(edge),
                    .count = stays_whole ? 1 : fixed(count),
                    .runs = one_or_fixed(runs)});
    ++axis;
  }
  plan.AddList("kSizes", cuts | std::views::transform(&tile::AxisCut::size));
  plan.AddList("kEdges", cuts | std::views::transform(&tile::AxisCut::edge));
  plan.AddList("kCounts", cuts | std::views::transform(&tile::AxisCut::count));
  plan.AddList("kRuns", cuts | std::views::transform(&tile::AxisCut::runs));
  const tile::LaunchCounts& counts = tiling.counts;
  plan.AddConstant(
      "kLaunchCounts",
      absl::StrFormat(
          "LaunchCounts{.tiles = %d, .splits = %d, .cubes = %d, .turns = %d, .blocks = %d, "
          ".down = %d, .across = %d, .strip = %d}",
          fixed(counts.tiles), one_or_fixed(counts.splits), fixed(counts.cubes),
          one_or_fixed(counts.turns), one_or_fixed(counts.blocks), fixed(counts.down),
          fixed(counts.across), fixed(counts.strip)));
  plan.AddList("kReversed", Members(tiling.reversed));
  plan.AddConstant("kSwizzles", tiling.swizzles);
  plan.AddConstant("kShared", tiling.is_stream_k);
  plan.AddConstant("kSharedAxis", tiling.shared_axis);
}

}  // namespace

void AddGeometry(const GpuSchedule& schedule, const GpuNest& nest, PlanWriter& plan) {
  const GpuLaunch& launch = schedule.launch;
  const GpuPass& pass = launch.passes.front();
  plan.AddConstant("kThreads", pass.threads);
  plan.AddConstant("kMergeThreads", nest.threads);
  plan.AddConstant("kMembers", pass.members);
  plan.AddConstant("kMergeMembers", launch.passes.back().members);
  plan.AddConstant("kResident", nest.resident);
  plan.AddList("kResults", nest.results);
  plan.AddList("kReduced", nest.reduced);
  plan.AddList("kBlock", nest.block);
  plan.AddList("kEven", Members(nest.even));
  plan.AddList("kWholeLines", Members(nest.whole_lines));
  plan.AddList("kChain", nest.chain());
  plan.AddList("kScalars", launch.scalars | std::views::take(tile::kMostTabledScalars));
  AddTiling(schedule, plan);
  plan.AddConstant("kSplits", launch.passes.size() > 1);
  plan.AddConstant("kOneTurn", pass.turns == 1);
  plan.AddConstant("kOneBlock", schedule.tiling.counts.blocks == 1);
  plan.AddConstant("kCarries", launch.carry_bytes > 0);
  plan.AddConstant("kStretch", nest.is_staged() ? nest.staging().stretch : 0);
  if (!nest.is_staged()) return;
  plan.AddConstant("kClusterAxis", nest.staging().cluster_axis);
  plan.AddConstant("kMergesInGroups", nest.staging().merges_in_groups);
  plan.AddConstant("kDrainLines", nest.staging().drain_lines);
}

void AddWrite(const GpuSchedule& schedule, const GpuNest& nest, int axis, PlanWriter& plan) {
  LineWriter writer(schedule, axis, nest.lanes);
  writer.ReturnStores();
  plan.AddFunction(!schedule.kernel->Is<Map>()
                       ? "auto Write(const auto& at, auto lanes, auto total)"
                       : "auto Write(const auto& at, auto lanes)",
                   writer);
}

std::string FrameSource(const GpuSchedule& schedule, const GpuNest& nest, const PlanWriter& plan,
                        std::string_view header, std::string_view family) {
  const GpuLaunch& launch = schedule.launch;
  std::string source = absl::StrFormat(
      "#define TILE_LANES %d\n#define TILE_INDEX %s\n#include \"kernels/families/cuda/%s.h\"\n\n"
      "using namespace tilepool::tile;\n\n%s",
      nest.lanes, nest.narrow ? "i32" : "i64", header, plan.Definition(schedule));
  const size_t arguments =
      schedule.kernel->slots.size() + schedule.Parameters().size() +
      ((sizeof(tile::LaunchCounts) + (schedule.tiling.rank() * sizeof(tile::AxisCut))) /
       sizeof(int64_t));
  const char* main = launch.passes.front().members > 1 ? "MAIN_IN_CLUSTERS" : "MAIN";
  for (size_t pass = 0; pass < launch.passes.size(); ++pass) {
    absl::StrAppendFormat(&source, "TILE_%s(%s, Plan, %d, %d)\n", pass == 0 ? main : "MERGE",
                          family, arguments, launch.maps.size());
  }
  return source;
}

}  // namespace tilepool
