#include "kernels/emit/cpu/byte_dot.h"

#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// A packet with a dot's worth of the load's elements.
std::string ReadBytes(const Node& load, std::string_view type, LineWriter& writer) {
  writer.Define({load.operands[0]});
  const auto [tensor, first] = writer.PlaceOf(load);
  return absl::StrFormat("ReadPacket<%s, %d>(%s.AddressOf(%s))", type,
                         kByteDotTerms * BitsOf(load.dtype) / 8, tensor, first);
}

std::string_view SymbolOf(Op op) {
  switch (op) {
    case Op::kShiftLeft:
      return "<<";
    case Op::kShiftRight:
      return ">>";
    case Op::kAnd:
      return "&";
    default:
      return "|";
  }
}

// Gives each node from the loads to `codes` a packet of bytes, and returns the name of the last.
std::string DefineCodes(const CpuSchedule& schedule, NodeId codes, LineWriter& writer) {
  const Graph& graph = schedule.graph;
  const std::vector<Flow> flows = FlowsAlong(graph, schedule.line_axis, kByteDotTerms);
  const auto is_given = [&](NodeId id) { return graph[id].IsLoad() || flows[id].IsUniform(); };
  for (const NodeId id : graph.Reach({codes}, is_given)) {
    const Node& node = graph[id];
    std::string value;
    if (flows[id].IsUniform()) {
      writer.Define({id});
      value = absl::StrFormat("Packet<u8>(u8(%s))", writer.Value(id));
    } else if (node.IsLoad()) {
      value = ReadBytes(node, "u8", writer);
    } else {
      value = absl::StrFormat("bytes%d %s bytes%d", node.operands[0], SymbolOf(node.op),
                              node.operands[1]);
    }
    writer.AddStatement(absl::StrFormat("const auto bytes%d = %s;", id, value));
  }
  return absl::StrFormat("bytes%d", codes);
}

}  // namespace

void AddByteDot(const CpuSchedule& schedule, const ByteDot& dot, int lanes, PlanWriter& plan) {
  const Graph& graph = schedule.graph;
  LineWriter writer(schedule, -1, lanes);
  const std::string activations = ReadBytes(graph[dot.activations], "i8", writer);
  const std::string codes = DefineCodes(schedule, dot.codes, writer);
  writer.Define({dot.zero, dot.activations_scale, dot.codes_scale, dot.minimum.value_or(dot.zero)});

  const Node& node = graph[dot.codes];
  const Range range =
      node.IsLoad() ? Range::Of(node.dtype) : Range{.low = 0, .high = node.range.high};
  writer.AddStatement(
      absl::StrFormat("return ByteDot<%d, %v, %d, %v>{%s, %s, i32(%s), %s, %s, %s};",
                      node.IsLoad() ? BitsOf(node.dtype) : 8, range.low < 0, range.high - range.low,
                      dot.minimum.has_value(), activations, codes, writer.Value(dot.zero),
                      writer.Value(dot.activations_scale), writer.Value(dot.codes_scale),
                      dot.minimum ? writer.Value(*dot.minimum) : "0"));
  plan.AddConstant("kScalesHalves", dot.scales_halves);
  plan.AddFunction("auto Dot(const auto& at, AllLanes lanes = {})", writer);
}

}  // namespace tilepool
