#include "kernels/emit/cpu/transposed.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/schedule/chain.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {

std::string EmitTransposed(const CpuSchedule& schedule, const Transposing& transposing, int lanes) {
  PlanWriter plan;
  AddNest(schedule, plan);
  const auto& [load, width, depth, pitch] = transposing;
  const Dtype dtype = schedule.graph[load].dtype;
  const std::string raw = absl::StrCat(FormatName(dtype), "::Raw");
  plan.AddType("Word", BitsOf(dtype) < 32 ? "u32" : raw);
  plan.AddList("kWidth", width);
  plan.AddList("kDepth", depth);
  plan.AddList("kOthers",
               AxisOrder(schedule.results.begin(),
                         schedule.results.end() - std::ssize(width) - std::ssize(depth)));
  plan.AddConstant("kPitch", pitch);
  plan.AddList("kWriteRun", FindRun(schedule, {}, width, schedule.whole, load));

  LineWriter fetcher(schedule, -1, lanes);
  fetcher.AddStatement(absl::StrFormat("at[%d] += %d;", width.back(), lanes));
  AddPrefetch("PrefetchFar", DefineAddress(schedule.graph[load], fetcher), dtype, fetcher);
  plan.AddFunction("void Fetch(auto at)", fetcher);

  LineWriter reader(schedule, depth.back(), lanes);
  reader.Define(schedule.graph[load].operands);
  reader.AddStatement("Fetch(at);");
  reader.AddStatement(absl::StrFormat("return Convert<Word>(%s);", reader.LoadRaw(load)));
  plan.AddFunction("Line<Word> Across(const auto& at, auto lanes)", reader);

  LineWriter writer(schedule, width.back(), lanes);
  writer.ProvideBits(load, absl::StrFormat("Convert<%s>(bits)", raw));
  writer.AddStatement(writer.DefineStores(", streams"));
  plan.AddFunction("void Write(const auto& at, auto lanes, bool streams, Line<Word> bits)", writer);
  return FrameSource(schedule, lanes, plan, "transpose", "Transpose");
}

}  // namespace tilepool
