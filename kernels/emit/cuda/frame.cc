#include "kernels/emit/cuda/frame.h"

#include <algorithm>
#include <vector>

#include "absl/types/span.h"

namespace tilepool {

void AddGeometry(const GpuSchedule& schedule, const GpuNest& nest, PlanWriter& plan) {
  const Kernel& kernel = *schedule.kernel;
  const Launcher& launcher = schedule.launcher;
  const Level& cubes = launcher.partitioning().cubes();
  const GpuLaunch& launch = schedule.launch;
  const GpuPass& pass = launch.passes.front();
  plan.AddConstant("kThreads", pass.threads);
  plan.AddConstant("kMergeThreads", nest.threads);
  plan.AddConstant("kResident", nest.resident);
  plan.AddList("kResults", nest.results);
  plan.AddList("kReduced", nest.reduced);
  plan.AddList("kBlock", nest.block);
  plan.AddList("kEven", Members(nest.even));
  plan.AddList("kWholeLines", Members(nest.whole_lines));
  plan.AddList("kChain", nest.chain);
  auto geometry = absl::MakeConstSpan(nest.geometry);
  for (const char* name : {"kSizes", "kEdges", "kCounts", "kRuns"}) {
    plan.AddList(name, geometry.first(kernel.rank()));
    geometry.remove_prefix(kernel.rank());
  }
  plan.AddList("kTotals", geometry);
  std::vector<int> reversed;
  for (int axis = 0; axis < kernel.result_rank; ++axis) {
    if (std::ranges::count(cubes.reversed, schedule.graph.axes()[axis].label) > 0)
      reversed.push_back(axis);
  }
  plan.AddList("kReversed", reversed);
  plan.AddConstant("kSwizzles", cubes.swizzle.has_value());
  plan.AddConstant("kShared", launcher.sharers() > 0);
  plan.AddConstant("kSharedAxis", launcher.shared_axis());
  plan.AddConstant("kSplits", launch.passes.size() > 1);
  plan.AddConstant("kOneTurn", pass.turns == 1);
  plan.AddConstant("kOneBlock", pass.blocks == 1);
  plan.AddConstant("kCarries", launch.carry_bytes > 0);
  plan.AddConstant("kStretch", nest.staging ? nest.staging->stretch : 0);
  if (nest.staging) plan.AddConstant("kMergesInGroups", nest.staging->merges_in_groups);
}

void AddWrite(const GpuSchedule& schedule, const GpuNest& nest, int axis, PlanWriter& plan) {
  LineWriter writer(schedule, axis, nest.lanes);
  const std::string store = writer.DefineStores("");
  writer.AddStatement(absl::StrFormat("return [=, this]() TILE_LAMBDA { %s };", store));
  plan.AddFunction(schedule.kernel->reduction() != nullptr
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
      schedule.kernel->slots.size() + schedule.Parameters().size() + launch.geometry.size();
  for (size_t pass = 0; pass < launch.passes.size(); ++pass) {
    absl::StrAppendFormat(&source, "TILE_%s(%s, Plan, %d, %d)\n", pass == 0 ? "MAIN" : "MERGE",
                          family, arguments, launch.maps.size());
  }
  return source;
}

}  // namespace tilepool
