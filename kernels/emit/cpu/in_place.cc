#include "kernels/emit/cpu/in_place.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/schedule/chain.h"
#include "core/schedule/cpu/machine.h"
#include "kernels/emit/cpu/byte_dot.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {
namespace {

void AddTerm(const CpuSchedule& schedule, const InPlace& loop, const Reduction& reduction,
             int lanes, PlanWriter& plan) {
  LineWriter term(schedule, schedule.line_axis, lanes);
  const Operands& factors = schedule.graph[loop.term].operands;
  if (loop.repeats > 0 && term.PrefersInterleaved(factors[1])) {
    term.Define({reduction.kept});
    const std::string activations = term.DefineInterleaved(factors[0]);
    const std::string weights = term.DefineInterleaved(factors[1]);
    term.AddStatement(absl::StrFormat("return Keep(Times(%s, %s), Interleave(%s));", activations,
                                      weights, term.Lanes("lanes", reduction.kept)));
  } else {
    std::vector<NodeId> terms = reduction.Terms();
    terms.front() = loop.term;
    std::vector<std::string> lines;
    for (const NodeId id : terms) {
      term.Define({id, reduction.kept}, reduction.monoid == Monoid::kSum ? id : -1);
      lines.push_back(term.Line(id, reduction.type));
    }
    term.AddStatement(absl::StrFormat("return Keep(%s, %s);", TermsOf(lines),
                                      term.Lanes("lanes", reduction.kept)));
  }
  plan.AddFunction(kTermSignature, term);
}

// Apart from the loads, since a prefetch among them would keep equal ones from merging.
void AddFetch(const CpuSchedule& schedule, const InPlace& loop, int lanes, PlanWriter& plan) {
  AxisOrder loops = schedule.results;
  loops.insert(loops.end(), schedule.reduced.begin(), schedule.reduced.end());
  const bool has_one_stream =
      std::ranges::all_of(schedule.results, [&](int axis) { return loop.block[axis] == 1; }) &&
      loop.repeats == 0 && !loops.empty() && loops.back() == schedule.line_axis;
  LineWriter writer(schedule, -1, lanes);
  AxisSet fetched = 0;
  int bits = 1;
  for (const NodeId id : loop.prefetched) {
    const Node& load = schedule.graph[id];
    fetched |= load.axes;
    bits = std::max(bits, BitsOf(load.dtype));
    writer.Define({load.operands[0]});
    const auto [tensor, first] = writer.PlaceOf(load);
    const bool in_sequence = has_one_stream && IsSequential(schedule, id, loops);
    AddPrefetch(in_sequence ? "PrefetchInSequence" : "Prefetch",
                absl::StrFormat("%s.AddressOf(%s) + %d", tensor, first, loop.prefetch_bytes),
                load.dtype, writer);
  }
  if (!schedule.kernel->Is<Map>()) {
    plan.AddList("kFetched", Members(fetched));
    plan.AddConstant("kLinesPerFetch", std::max(kCacheLineBits / (bits * lanes), 1));
  }
  plan.AddFunction("void Fetch(const auto& at, AllLanes lanes = {})", writer);
}

}  // namespace

std::string EmitInPlace(const CpuSchedule& schedule, const InPlace& loop, int lanes) {
  PlanWriter plan;
  AddNest(schedule, plan);
  const Reduction* reduction = schedule.kernel->reduction();
  if (reduction != nullptr) {
    plan.AddList("kReduced", schedule.reduced);
    plan.AddType("Monoid", MonoidName(schedule, *reduction));
    plan.AddConstant("kLineAxis", schedule.line_axis);
    plan.AddList("kBlock", loop.block);
    plan.AddConstant("kSpreadAxis", loop.spread_axis);
    plan.AddList("kUnrolled", Members(loop.unrolled & schedule.whole));
    plan.AddConstant("kRepeats", loop.repeats);
    plan.AddBounds(schedule.bounds, LineWriter(schedule, -1, lanes));
    AddTerm(schedule, loop, *reduction, lanes, plan);
    if (loop.byte_dot) AddByteDot(schedule, *loop.byte_dot, lanes, plan);
  }
  AddFetch(schedule, loop, lanes, plan);
  AddWrite(schedule, schedule.results, lanes, plan);
  return reduction != nullptr ? FrameSource(schedule, lanes, plan, "reduce", "Reduce")
                              : FrameSource(schedule, lanes, plan, "map", "Map");
}

}  // namespace tilepool
