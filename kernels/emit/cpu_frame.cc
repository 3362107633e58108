#include "kernels/emit/cpu_frame.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "core/plan/chain.h"

namespace tilepool {

void AddNest(const Kernel& kernel, PlanWriter& plan) {
  std::vector<int64_t> whole(kernel.rank(), -1);
  for (const int axis : Members(kernel.nest.whole)) whole[axis] = kernel.graph.axes()[axis].extent;
  plan.AddList("kWhole", whole);
  plan.AddList("kResults", kernel.nest.results);
  plan.AddConstant("kPeels", kernel.nest.peels);
}

std::string FrameSource(const Kernel& kernel, int lanes, const PlanWriter& plan,
                        std::string_view header, std::string_view family) {
  return absl::StrFormat(
      "#include \"kernels/families/cpu/%s.h\"\n\n"
      "using namespace tilepool::tile;\n"
      "static_assert(kLanes == %d);\n\n"
      "%sTILE_KERNEL(%s, Plan)\n%s",
      header, lanes, plan.Definition(kernel), family,
      kernel.reduction && kernel.reduction->bounds ? "TILE_BOUNDS(Plan)\n" : "");
}

void AddPrefetches(const Kernel& kernel, absl::Span<const NodeId> loads, const AxisOrder& loops,
                   LineWriter& writer) {
  for (const NodeId id : loads) {
    const Node& load = kernel.graph[id];
    if (!load.IsLoad() || !writer.IsContiguous(load.operands[0])) continue;
    writer.Define({load.operands[0]});
    writer.AddStatement(absl::StrFormat("Prefetch%s(tensor<%s>(%d).AddressOf(%s));",
                                        IsSequential(kernel, id, loops) ? "InSequence" : "",
                                        FormatName(load.dtype), load.index,
                                        writer.Value(load.operands[0])));
  }
}

}  // namespace tilepool
