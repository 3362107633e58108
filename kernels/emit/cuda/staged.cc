#include "kernels/emit/cuda/staged.h"

#include <algorithm>
#include <vector>

#include "core/schedule/cuda/choice.h"
#include "kernels/emit/cuda/frame.h"
#include "kernels/emit/cuda/operand_writer.h"
#include "kernels/emit/writers/plan_writer.h"

namespace tilepool {
namespace {

class Emitter {
 public:
  Emitter(const GpuSchedule& schedule, const Reduction& reduction, const GpuNest& nest,
          const GpuStaging& staging)
      : schedule_(schedule), reduction_(reduction), nest_(nest), staging_(staging) {}

  std::string Run() && {
    AddGeometry(schedule_, nest_, plan_);
    Reduction of_leaf = reduction_;
    of_leaf.siblings.clear();  // Each has a leaf of its own.
    plan_.AddType("Monoid", MonoidName(schedule_, of_leaf));
    plan_.AddConstant("kPlaneRows", staging_.plane_rows);
    plan_.AddConstant("kPlaneColumns", staging_.plane_columns);
    plan_.AddConstant("kPlaneDepth", ProductOn(nest_.block, nest_.reduced) / staging_.sharers);
    plan_.AddConstant("kGroup", staging_.group);
    plan_.AddConstant("kStages", staging_.stages);
    if (leaf_.has_fillers) AddFillers();
    if (!staging_.columns().is_absent && !staging_.skips_stages)
      plan_.AddType("Leaf", LeafFor("Plan"));
    AddBounds();
    const auto* pairwise = kernel_.As<Pairwise>();
    if (pairwise != nullptr) {
      AddPairwise(*pairwise);
    } else {
      AddContraction();
    }
    const AxisOrder& columns = staging_.columns().axes;
    AddWrite(schedule_, nest_, columns.empty() || staging_.skips_stages ? -1 : columns.back(),
             plan_);
    if (staging_.skips_stages)
      return FrameSource(schedule_, nest_, plan_, "contract_coded", "ContractCoded");
    if (pairwise == nullptr)
      return FrameSource(schedule_, nest_, plan_, leaf_.has_fillers ? "contract_sm90" : "contract",
                         "Contract");
    if (!leaf_.has_fillers) return FrameSource(schedule_, nest_, plan_, "pairwise", "Pairwise");
    return FrameSource(
        schedule_, nest_, plan_,
        pairwise->use == Pairwise::Use::kSoftmax ? "attention_sm90" : "pairwise_sm90", "Pairwise");
  }

 private:
  [[nodiscard]] std::string LeafFor(std::string_view plan) const {
    return absl::StrFormat("%s<%s>",
                           staging_.rows().scale_group > 0 ? "BlockScaledLeaf" : leaf_.type, plan);
  }

  void AddBounds() {
    plan_.AddBounds(schedule_.bounds, LineWriter(schedule_, -1, nest_.lanes));
    if (!schedule_.bounds) return;
    const AxisSet read =
        schedule_.graph[schedule_.bounds->begin].axes | schedule_.graph[schedule_.bounds->end].axes;
    plan_.AddConstant("kBoundsVary", std::ranges::any_of(staging_.rows().axes, [&](int axis) {
                        return Has(read, axis) && nest_.block[axis] > 1;
                      }));
  }

  void AddContraction() {
    // Under min and max, the identity plus 0 is the identity.
    operands_.AddOperand("Rows", staging_.rows(),
                         reduction_.monoid == Monoid::kSum ? "0" : "Monoid::kIdentity");
    operands_.AddOperand("Columns", staging_.columns(), "0");
    if (leaf_.has_fillers) plan_.AddConstant("kAlternates", staging_.alternates);
    if (staging_.prefetched.empty()) return;
    LineWriter writer(schedule_, -1, nest_.lanes);
    for (const NodeId id : staging_.prefetched) {
      const Node& load = schedule_.graph[id];
      writer.Define({load.operands[0]});
      writer.AddStatement(absl::StrFormat("PrefetchToL2(%s.AddressOf(%s));",
                                          writer.Tensor(load.index, load.dtype, load.operands[0]),
                                          writer.Value(load.operands[0])));
    }
    plan_.AddFunction("void Prefetch(const auto& at)", writer);
  }

  void AddFillers() {
    plan_.AddConstant("kBarriersOffset", staging_.barriers_offset);
    plan_.AddConstant("kFillerRegisters", staging_.registers.filler);
    plan_.AddConstant("kPlaneRegisters", staging_.registers.plane);
    plan_.AddConstant("kStoresByTma", staging_.result_map >= 0);
    if (staging_.result_map < 0) return;
    const Store& store = kernel_.store();
    PlanWriter result;
    result.AddType("Format", FormatName(store.dtype));
    operands_.AddMap(result, staging_.result_map);
    plan_.AddStruct("Result", result);
    LineWriter writer(schedule_, staging_.columns().axes.back(), nest_.lanes);
    writer.Define({store.value});
    writer.AddStatement(
        absl::StrFormat("return Encode<Result::Format>(%s);", writer.Line(store.value)));
    plan_.AddFunction("auto Finish(const auto& at, PairedLanes lanes, auto total)", writer);
  }

  void AddDot(Measure measure, std::string_view prefix, std::string_view leaf, size_t first) {
    operands_.AddOperand(absl::StrCat(prefix, "Queries"), staging_.operands[first], "0");
    operands_.AddOperand(absl::StrCat(prefix, "Keys"), staging_.operands[first + 1], "0");
    const std::string operands = absl::StrFormat("Plan, %sQueries, %sKeys", prefix, prefix);
    plan_.AddType(leaf, LeafFor(measure == Measure::kProduct
                                    ? absl::StrFormat("Scoring<%s>", operands)
                                    : absl::StrFormat("Distancing<%s, %v>", operands,
                                                      measure == Measure::kSquaredDifference)));
  }

  void AddPairwise(const Pairwise& pairwise) {
    static constexpr auto kSums =
        std::to_array<std::string_view>({"WeightedSums", "PlainSums", "RowTotals", "RowRanks"});
    const Dtype real = schedule_.graph.real();
    plan_.AddType("Number", NameOf(real));
    plan_.AddType("Sums", absl::StrCat(kSums[static_cast<size_t>(pairwise.use)], "<Plan>"));
    AddDot(pairwise.dots[0].measure, "", "ScoreLeaf", 0);
    if (pairwise.dots.size() == 2) AddDot(pairwise.dots[1].measure, "Other", "OtherLeaf", 2);
    GpuOperand weights = staging_.rows();
    weights.depth = nest_.reduced;
    weights.dtype = staging_.columns().dtype;
    plan_.AddStruct("Rows", operands_.LayoutOf(weights));
    if (pairwise.has_values()) {
      if (const std::optional<int> keys = staging_.columns().same_as) {
        AddAlias("Values", *keys);
      } else {
        operands_.AddOperand("Values", staging_.columns(), "0");
      }
      plan_.AddType("Columns", "Values");
    }
    if (staging_.sibling_score) AddAlias("OtherValues", staging_.sibling_keys);
    plan_.AddConstant("kCopiesAny", staging_.Uses(Delivery::kAsync));
    plan_.AddConstant("kScoresInBits", staging_.scores_in_bits);
    plan_.AddConstant("kScoreScale", absl::StrFormat("%v(%.17g)", real, staging_.score_scale));
    plan_.AddConstant("kGivesLogSum", pairwise.gives_log_sum);
    plan_.AddConstant("kEmptyRowIsNan", pairwise.empty_row == EmptyRow::kNan);
    plan_.AddConstant("kKeepsSpans", staging_.keeps_spans);
    const std::string parameters =
        absl::StrFormat("(const auto& at, %v dot0 = 0, %v dot1 = 0", real, real);
    AddScore(pairwise, parameters);
    operands_.AddNumber("bool Keeps" + parameters, staging_.kept);
    if (const Ranking* ranking = kernel_.ranking()) {
      plan_.AddRanking(*ranking);
      plan_.AddConstant("kRanks", staging_.ranks);
      operands_.AddNumber("Key Tag" + parameters, ranking->tag);
    }
    if (leaf_.has_fillers) plan_.AddConstant("kDealtBatches", staging_.dealt_batches);
  }

  // Values that lie in the stage of the keys that are operand `keys`.
  void AddAlias(std::string_view name, int keys) {
    PlanWriter about = operands_.LayoutOf(staging_.columns());
    about.AddType("SameAs", keys == 1 ? "Keys" : "OtherKeys");
    about.AddConstant("kDelivery", std::string_view("SameAs::kDelivery"));
    plan_.AddStruct(name, about);
  }

  void AddScore(const Pairwise& pairwise, std::string_view parameters) {
    std::vector<NodeId> scores = {staging_.score};
    if (staging_.sibling_score) scores.push_back(*staging_.sibling_score);
    LineWriter writer = operands_.WriterOfNumbers(scores);
    if (pairwise.has_values() && leaf_.on_tensor_cores) writer.UseQuickExp();
    plan_.AddConstant("kKeyNumbers", staging_.key_numbers.size());
    for (int i = 0; const NodeId id : staging_.key_numbers) {
      operands_.AddNumber(absl::StrFormat("f32 KeyNumber(Fixed<%d>, const auto& at", i), id);
      writer.Provide(id, absl::StrFormat("of_key[%d]", i++));
    }
    writer.Define(scores);
    std::vector<std::string> values;
    values.reserve(scores.size());
    for (const NodeId id : scores)
      values.push_back(absl::StrFormat("%v(%s)", reduction_.type, writer.Value(id)));
    writer.AddStatement(absl::StrFormat("return %s;", TermsOf(values)));
    plan_.AddFunction(absl::StrCat("auto Score", parameters,
                                   ", const Number* of_key = nullptr, AllLanes lanes = {})"),
                      writer);
  }

  const GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Reduction& reduction_;
  const GpuNest& nest_;
  const GpuStaging& staging_;
  const GpuLeaf& leaf_ = staging_.about_leaf();
  PlanWriter plan_;
  OperandWriter operands_{schedule_, nest_, plan_};
};

}  // namespace

std::string EmitStaged(const GpuSchedule& schedule, const Reduction& reduction, const GpuNest& nest,
                       const GpuStaging& staging) {
  return Emitter(schedule, reduction, nest, staging).Run();
}

}  // namespace tilepool
