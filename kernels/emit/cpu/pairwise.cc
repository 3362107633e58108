#include "kernels/emit/cpu/pairwise.h"

#include <string_view>

#include "absl/strings/str_format.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {
namespace {

class PairwiseEmitter {
 public:
  PairwiseEmitter(const CpuSchedule& schedule, const Scoring& blocks, const Target& target)
      : schedule_(schedule), graph_(schedule.graph), blocks_(blocks), lanes_(target.lanes) {}

  std::string Run() && {
    AddNest(schedule_, plan_);
    plan_.AddType("Number", NameOf(graph_.real()));
    plan_.AddList("kRows", blocks_.rows);
    plan_.AddList("kKeys", blocks_.keys);
    plan_.AddConstant("kRowUnit", blocks_.row_unit);
    plan_.AddConstant("kGroup", blocks_.group);
    plan_.AddConstant("kRun", blocks_.run);
    plan_.AddConstant("kBlockKeys", blocks_.block_keys);
    plan_.AddBounds(schedule_.bounds, LineWriter(schedule_, -1, lanes_));
    plan_.AddConstant("kDots", pairwise_.dots.size());
    AddDot("FirstDot", 0);
    if (pairwise_.dots.size() == 2) {
      AddDot("SecondDot", 1);
    } else {
      plan_.AddType("SecondDot", "FirstDot");
    }
    AddScore();

    LineWriter writer(schedule_, LineOf(blocks_.columns.empty() ? blocks_.rows : blocks_.columns),
                      lanes_);
    writer.AddStatement(writer.DefineStores(""));
    plan_.AddFunction("void Write(const auto& at, auto lanes, auto total)", writer);
    if (pairwise_.has_values()) {
      AddValues();
      return FrameSource(schedule_, lanes_, plan_,
                         blocks_.decodes ? "attention_decode" : "attention", "Attend");
    }
    plan_.AddConstant("kSpareBytes", blocks_.spare_bytes);
    if (pairwise_.use == Pairwise::Use::kRanks) {
      plan_.AddRanking(pairwise_.ranking);
    } else {
      plan_.AddType("Monoid", MonoidName(schedule_, pairwise_.reduction));
    }
    return FrameSource(schedule_, lanes_, plan_, "pairwise", "Pairwise");
  }

 private:
  [[nodiscard]] std::string LeafFor(Measure measure) const {
    if (blocks_.uses_bf16) return blocks_.uses_amx ? "Bf16MatrixLeaf" : "Bf16Leaf";
    if (measure == Measure::kProduct) return "FmaLeaf<Sum<Number>>";
    if (blocks_.screens) return "ScreenLeaf<Number>";
    return absl::StrFormat("DistanceLeaf<Number, %v>", measure == Measure::kSquaredDifference);
  }

  void AddDot(std::string_view name, size_t number) {
    const Pairwise::Dot& dot = pairwise_.dots[number];
    const auto& [depth, pitch] = blocks_.dots[number];
    PlanWriter about;
    about.AddType("Leaf", LeafFor(dot.measure));
    about.AddList("kDepth", depth);
    if (!blocks_.decodes) about.AddConstant("kPitch", pitch);
    plan_.AddStruct(name, about);
    AddOperand(absl::StrFormat("Queries(%s, ", name), dot.queries, depth.back());
    AddOperand(absl::StrFormat("Keys(%s, ", name), dot.keys, depth.back());
    if (blocks_.decodes) AddFetch("Keys", dot.keys, depth.back());
  }

  void AddValues() {
    plan_.AddType("Leaf", LeafFor(Measure::kProduct));
    plan_.AddList("kColumns", blocks_.columns);
    plan_.AddConstant("kBlockRows", blocks_.block_rows);
    plan_.AddConstant("kBlockLines", blocks_.block_lines);
    plan_.AddConstant("kSoftmax", pairwise_.use == Pairwise::Use::kSoftmax);
    plan_.AddConstant("kEmptyRowIsNan", pairwise_.empty_row == EmptyRow::kNan);
    plan_.AddConstant("kGivesLogSum", pairwise_.gives_log_sum);
    const std::vector<NodeId> values = pairwise_.reduction.Terms();
    plan_.AddConstant("kSums", values.size());
    for (size_t sum = 0; sum < values.size(); ++sum)
      AddOperand(absl::StrFormat("Values(Fixed<%d>, ", sum), values[sum], blocks_.columns.back());
    if (blocks_.decodes) AddFetch("Values", pairwise_.reduction.term, blocks_.columns.back());
  }

  // `start` is the function's name, and what comes before its point.
  void AddOperand(std::string_view start, NodeId operand, int axis) {
    LineWriter writer(schedule_, axis, lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand)));
    plan_.AddFunction(absl::StrFormat("Line<Number> %sconst auto& at, auto lanes)", start), writer);
  }

  void AddFetch(std::string_view name, NodeId operand, int axis) {
    LineWriter writer(schedule_, axis, lanes_);
    AddPrefetches(schedule_, graph_.Reach({operand}), {blocks_.keys.back(), axis}, writer);
    plan_.AddFunction(absl::StrFormat("void Fetch%s(const auto& at, AllLanes lanes = {})", name),
                      writer);
  }

  void AddScore() {
    const int axis = schedule_.line_axis;
    LineWriter writer(schedule_, axis, lanes_);
    for (const NodeId id : graph_.Reach(schedule_.Roots())) {
      const Node& dot = graph_[id];
      if (dot.op == Op::kSubtotal)
        writer.Provide(id, absl::StrCat("dot", dot.index, Has(dot.axes, axis) ? "" : "[0]"));
    }
    std::vector<NodeId> scores = {pairwise_.score};
    if (pairwise_.use == Pairwise::Use::kRanks) scores.push_back(pairwise_.ranking.tag);
    if (pairwise_.sibling_score) scores.push_back(*pairwise_.sibling_score);
    plan_.AddTerm(
        "auto Score(const auto& at, auto lanes, Line<Number> dot0, Line<Number> dot1 = {})", scores,
        pairwise_.reduction.type, pairwise_.reduction.kept, std::move(writer));
  }

  const CpuSchedule& schedule_;
  const Pairwise& pairwise_ = std::get<Pairwise>(schedule_.kernel->family);
  const Graph& graph_;
  const Scoring& blocks_;
  int lanes_;
  PlanWriter plan_;
};

}  // namespace

std::string EmitPairwise(const CpuSchedule& schedule, const Scoring& blocks, const Target& target) {
  return PairwiseEmitter(schedule, blocks, target).Run();
}

}  // namespace tilepool
