#include "kernels/emit/cpu/frame.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "core/schedule/chain.h"
#include "core/schedule/cpu/machine.h"

namespace tilepool {

void AddNest(const CpuSchedule& schedule, PlanWriter& plan) {
  std::vector<int64_t> whole(schedule.kernel->rank(), -1);
  for (const int axis : Members(schedule.whole)) whole[axis] = schedule.graph.axes()[axis].extent;
  plan.AddList("kWhole", whole);
  plan.AddList("kResults", schedule.results);
  plan.AddConstant("kPeels", schedule.peels);
}

std::string FrameSource(const CpuSchedule& schedule, int lanes, const PlanWriter& plan,
                        std::string_view header, std::string_view family) {
  return absl::StrFormat(
      "#include \"kernels/families/cpu/%s.h\"\n\n"
      "using namespace tilepool::tile;\n"
      "static_assert(kLanes == %d);\n\n"
      "%sTILE_KERNEL(%s, Plan)\n%s",
      header, lanes, plan.Definition(schedule), family,
      schedule.bounds ? "TILE_BOUNDS(Plan)\n" : "");
}

void AddWrite(const CpuSchedule& schedule, const AxisOrder& order, int lanes, PlanWriter& plan) {
  LineWriter writer(schedule, LineOf(order), lanes);
  writer.AddStatement(writer.DefineStores(", streams"));
  plan.AddFunction(absl::StrFormat("void Write(const auto& at, auto lanes, bool streams%s)",
                                   schedule.kernel->Is<Map>() ? "" : ", auto total"),
                   writer);
}

std::string DefineAddress(const Node& load, LineWriter& writer) {
  writer.Define({load.operands[0]});
  return absl::StrFormat("%s.AddressOf(%s)",
                         writer.Tensor(load.index, load.dtype, load.operands[0]),
                         writer.Value(load.operands[0]));
}

void AddPrefetch(std::string_view function, std::string_view address, Dtype dtype,
                 LineWriter& writer) {
  writer.AddStatement(absl::StrFormat("%s(%s);", function, address));
  if (BitsOf(dtype) * writer.lanes() > kCacheLineBits)
    writer.AddStatement(absl::StrFormat("%s(%s + kCacheLine);", function, address));
}

void AddPrefetches(const CpuSchedule& schedule, absl::Span<const NodeId> loads,
                   const AxisOrder& loops, LineWriter& writer) {
  for (const NodeId id : loads) {
    const Node& load = schedule.graph[id];
    if (!load.IsLoad() || !writer.IsContiguous(load.operands[0])) continue;
    writer.Define({load.operands[0]});
    AddPrefetch(IsSequential(schedule, id, loops) ? "PrefetchInSequence" : "Prefetch",
                absl::StrFormat("tensor<%s>(%d).AddressOf(%s)", FormatName(load.dtype), load.index,
                                writer.Value(load.operands[0])),
                load.dtype, writer);
  }
}

}  // namespace tilepool
