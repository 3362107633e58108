#include "kernels/emit/cpu/attention.h"

#include "absl/strings/str_format.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {
namespace {

class AttentionEmitter {
 public:
  AttentionEmitter(const CpuSchedule& schedule, const Attending& blocks, const Target& target)
      : schedule_(schedule), graph_(schedule.graph), blocks_(blocks), lanes_(target.lanes) {}

  std::string Run(const Attention& attention) && {
    AddNest(schedule_, plan_);
    plan_.AddType("Number", NameOf(graph_.real()));
    const char* dot_leaf = blocks_.uses_amx ? "Bf16MatrixLeaf" : "Bf16Leaf";
    plan_.AddType("Leaf", blocks_.dots ? dot_leaf : "FmaLeaf<Sum<Number>>");
    plan_.AddList("kRows", blocks_.rows);
    plan_.AddList("kColumns", blocks_.columns);
    plan_.AddList("kKeys", blocks_.keys);
    plan_.AddList("kDepth", blocks_.depth);
    plan_.AddConstant("kEmptyRowIsNan", attention.empty_row == EmptyRow::kNan);
    plan_.AddConstant("kRowUnit", blocks_.row_unit);
    plan_.AddConstant("kGroup", blocks_.group);
    plan_.AddConstant("kRun", blocks_.run);
    plan_.AddConstant("kBlockRows", blocks_.block_rows);
    plan_.AddConstant("kBlockLines", blocks_.block_lines);
    if (!blocks_.decodes) plan_.AddConstant("kPitch", blocks_.pitch);
    plan_.AddBounds(schedule_.bounds, LineWriter(schedule_, -1, lanes_));
    AddOperand("Queries", attention.queries, blocks_.depth.back(), false);
    AddOperand("Keys", attention.keys, blocks_.depth.back(), blocks_.decodes);
    AddOperand("Values", attention.reduction.term, blocks_.columns.back(), blocks_.decodes);
    AddScore(attention.score, attention.reduction.kept);

    LineWriter writer(schedule_, blocks_.columns.back(), lanes_);
    writer.AddStatement(writer.DefineStores(""));
    plan_.AddFunction("void Write(const auto& at, auto lanes, auto total)", writer);
    return FrameSource(schedule_, lanes_, plan_, blocks_.decodes ? "attention_decode" : "attention",
                       "Attend");
  }

 private:
  void AddOperand(std::string_view name, NodeId operand, int axis, bool fetches) {
    LineWriter writer(schedule_, axis, lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand)));
    plan_.AddFunction(absl::StrFormat("Line<Number> %s(const auto& at, auto lanes)", name), writer);
    if (!fetches) return;
    LineWriter fetcher(schedule_, axis, lanes_);
    AddPrefetches(schedule_, graph_.Reach({operand}), {blocks_.keys.back(), axis}, fetcher);
    plan_.AddFunction(absl::StrFormat("void Fetch%s(const auto& at, AllLanes lanes = {})", name),
                      fetcher);
  }

  void AddScore(NodeId score, NodeId kept) {
    const int axis = schedule_.line_axis;
    LineWriter writer(schedule_, axis, lanes_);
    for (const NodeId id : graph_.Reach({score})) {
      if (graph_[id].op == Op::kSubtotal)
        writer.Provide(id, Has(graph_[id].axes, axis) ? "dot" : "dot[0]");
    }
    writer.Define({score, kept});
    writer.AddStatement(
        absl::StrFormat("return Keep(%s, %s);", writer.Line(score), writer.Lanes("lanes", kept)));
    plan_.AddFunction("auto Score(const auto& at, auto lanes, Line<Number> dot)", writer);
  }

  const CpuSchedule& schedule_;
  const Graph& graph_;
  const Attending& blocks_;
  int lanes_;
  PlanWriter plan_;
};

}  // namespace

std::string EmitAttention(const CpuSchedule& schedule, const Attending& blocks,
                          const Target& target) {
  return AttentionEmitter(schedule, blocks, target)
      .Run(std::get<Attention>(schedule.kernel->family));
}

}  // namespace tilepool
