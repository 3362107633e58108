#include "kernels/emit/cuda/staged.h"

#include <algorithm>
#include <vector>

#include "core/schedule/cuda/choice.h"
#include "core/schedule/cuda/operands.h"
#include "kernels/emit/cuda/frame.h"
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
    if (!staging_.columns().is_absent && !staging_.skips_stages) plan_.AddType("Leaf", LeafFor("Plan"));
    AddBounds();
    const auto* pairwise = kernel_.As<Pairwise>();
    if (pairwise != nullptr) {
      AddPairwise(*pairwise);
    } else {
      AddContraction();
    }
    const AxisOrder& columns = staging_.columns().axes;
    AddWrite(schedule_, nest_, columns.empty() || staging_.skips_stages ? -1 : columns.back(), plan_);
    if (staging_.skips_stages) return FrameSource(schedule_, nest_, plan_, "contract_coded", "ContractCoded");
    if (pairwise == nullptr)
      return FrameSource(schedule_, nest_, plan_, leaf_.has_fillers ? "contract_sm90" : "contract",
                         "Contract");
    if (!leaf_.has_fillers) return FrameSource(schedule_, nest_, plan_, "pairwise", "Pairwise");
    return FrameSource(schedule_, nest_, plan_,
                       pairwise->use == Pairwise::Use::kSoftmax ? "attention_sm90" : "pairwise_sm90",
                       "Pairwise");
  }

 private:
  [[nodiscard]] std::string LeafFor(std::string_view plan) const {
    return absl::StrFormat("%s<%s>", staging_.rows().scale_group > 0 ? "BlockScaledLeaf" : leaf_.type, plan);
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
    AddOperand("Rows", staging_.rows(),
               reduction_.monoid == Monoid::kSum ? "0" : "Monoid::kIdentity");
    AddOperand("Columns", staging_.columns(), "0");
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
    AddMap(result, staging_.result_map);
    plan_.AddStruct("Result", result);
    LineWriter writer(schedule_, staging_.columns().axes.back(), nest_.lanes);
    writer.Define({store.value});
    writer.AddStatement(
        absl::StrFormat("return Encode<Result::Format>(%s);", writer.Line(store.value)));
    plan_.AddFunction("auto Finish(const auto& at, PairedLanes lanes, auto total)", writer);
  }

  void AddDot(Measure measure, std::string_view prefix, std::string_view leaf, size_t first) {
    AddOperand(absl::StrCat(prefix, "Queries"), staging_.operands[first], "0");
    AddOperand(absl::StrCat(prefix, "Keys"), staging_.operands[first + 1], "0");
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
    plan_.AddStruct("Rows", LayoutOf(weights));
    if (pairwise.has_values()) {
      if (const std::optional<int> keys = staging_.columns().same_as) {
        AddAlias("Values", *keys);
      } else {
        AddOperand("Values", staging_.columns(), "0");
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
    AddNumber("bool Keeps" + parameters, staging_.kept);
    if (const Ranking* ranking = kernel_.ranking()) {
      plan_.AddRanking(*ranking);
      plan_.AddConstant("kRanks", staging_.ranks);
      AddNumber("Key Tag" + parameters, ranking->tag);
    }
    if (leaf_.has_fillers) plan_.AddConstant("kDealtBatches", staging_.dealt_batches);
  }

  // Values that lie in the stage of the keys that are operand `keys`.
  void AddAlias(std::string_view name, int keys) {
    PlanWriter about = LayoutOf(staging_.columns());
    about.AddType("SameAs", keys == 1 ? "Keys" : "OtherKeys");
    about.AddConstant("kDelivery", std::string_view("SameAs::kDelivery"));
    plan_.AddStruct(name, about);
  }

  void AddScore(const Pairwise& pairwise, std::string_view parameters) {
    std::vector<NodeId> scores = {staging_.score};
    if (staging_.sibling_score) scores.push_back(*staging_.sibling_score);
    LineWriter writer = WriterOfNumbers(scores);
    if (pairwise.has_values() && leaf_.on_tensor_cores) writer.UseQuickExp();
    plan_.AddConstant("kKeyNumbers", staging_.key_numbers.size());
    for (int i = 0; const NodeId id : staging_.key_numbers) {
      AddNumber(absl::StrFormat("f32 KeyNumber(Fixed<%d>, const auto& at", i), id);
      writer.Provide(id, absl::StrFormat("of_key[%d]", i++));
    }
    writer.Define(scores);
    std::vector<std::string> values;
    values.reserve(scores.size());
    for (const NodeId id : scores)
      values.push_back(absl::StrFormat("%v(%s)", reduction_.type, writer.Value(id)));
    writer.AddStatement(absl::StrFormat("return %s;", TermsOf(values)));
    plan_.AddFunction(
        absl::StrCat("auto Score", parameters, ", const Number* of_key = nullptr, AllLanes lanes = {})"),
        writer);
  }

  // For a function of one point, which is given the dots that `roots` need.
  [[nodiscard]] LineWriter WriterOfNumbers(absl::Span<const NodeId> roots) const {
    LineWriter writer(schedule_, -1, nest_.lanes);
    for (const NodeId id : schedule_.graph.Reach(roots)) {
      if (schedule_.graph[id].op == Op::kSubtotal)
        writer.Provide(id, absl::StrCat("dot", schedule_.graph[id].index));
    }
    return writer;
  }

  // A function that returns `node` at one point. `start` is its signature, less the end.
  void AddNumber(std::string_view start, NodeId node) {
    LineWriter writer = WriterOfNumbers({node});
    writer.Define({node});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Value(node)));
    plan_.AddFunction(absl::StrCat(start, ", AllLanes lanes = {})"), writer);
  }

  // What kernels/tile/cuda/stage.h needs to lay it out.
  [[nodiscard]] PlanWriter LayoutOf(const GpuOperand& operand) const {
    const bool tf32 = leaf_.on_tensor_cores && operand.dtype == Dtype::kF32;
    PlanWriter about;
    about.AddType("Format", tf32 ? "Tf32" : FormatName(operand.dtype));
    about.AddList("kAxes", operand.axes);
    about.AddList("kDepthAxes", operand.depth);
    about.AddConstant("kWidth", WidthOf(nest_, operand));
    about.AddConstant("kByDepth", operand.by_depth);
    return about;
  }

  void AddOperand(std::string_view name, const GpuOperand& operand, std::string_view padding) {
    static constexpr auto kDeliveries =
        std::to_array<std::string_view>({"", "kSync", "kAsync", "kTma"});
    PlanWriter about = LayoutOf(operand);
    about.AddConstant("kWidthFirst", operand.width_first);
    about.AddConstant(
        "kDelivery",
        absl::StrCat("Delivery::", kDeliveries[static_cast<size_t>(operand.delivery)]));
    if (operand.delivery == Delivery::kTma) AddMap(about, operand.map);
    if (operand.delivery == Delivery::kAsync) {
      about.AddConstant("kAlignment", operand.alignment);
      about.AddConstant("kLinear", operand.linear);
    }
    if (operand.delivery == Delivery::kSync) about.AddConstant("kPadding", padding);
    if (staging_.group > 0) about.AddConstant("kScaled", operand.scale.has_value());
    if (staging_.group > 0) about.AddConstant("kScaleIsUniform", operand.scale_is_uniform);
    if (operand.transposed_width > 0) about.AddConstant("kTransposedWidth", operand.transposed_width);
    if (operand.coded) AddCodes(name, operand.scale_group, *operand.coded, about);
    plan_.AddStruct(name, about);
    if (operand.scale)
      AddNumber(absl::StrFormat("f32 Scale(%s, const auto& at", name), *operand.scale);
    if (operand.delivery == Delivery::kTma || operand.coded) return;

    LineWriter writer(schedule_, operand.transposed_width > 0 ? -1 : LineAxisOf(operand), nest_.lanes);
    const bool copied = operand.delivery == Delivery::kAsync || operand.transposed_width > 0;
    std::string line;
    if (operand.plain) {
      line = DefinePlain(*operand.plain, copied, writer);
    } else {
      writer.Define({operand.node});
      line = absl::StrFormat("Encode<%s::Format>(%s)", name, writer.Line(operand.node));
    }
    writer.AddStatement(absl::StrFormat("return %s;", line));
    plan_.AddFunction(copied
                          ? absl::StrFormat("Source Locate(%s, const auto& at, bool lanes)", name)
                          : absl::StrFormat("auto Evaluate(%s, const auto& at, auto lanes)", name),
                      writer);
  }

  // With a `scale_group`, they go to the stage as they are.
  void AddCodes(std::string_view name, int scale_group, const CodedLoad& coded, PlanWriter& about) {
    const Node& load = schedule_.graph[coded.load];
    about.AddConstant("kAlignment", coded.alignment);
    LineWriter place(schedule_, -1, nest_.lanes);
    const std::string source = DefinePlain({.load = coded.load, .conditions = {load.operands[1]}}, true, place);
    place.AddStatement(absl::StrFormat("return %s;", source));
    plan_.AddFunction(absl::StrFormat("Source Locate(%s, const auto& at, bool lanes)", name), place);
    if (scale_group == 0) {
      AddDecoding(name, coded, about);
      return;
    }
    about.AddConstant("kScaleGroup", scale_group);
    const Node& scale = schedule_.graph[coded.scale];
    LineWriter bits(schedule_, -1, nest_.lanes);
    bits.Define(scale.operands);
    bits.AddCheck(coded.scale);
    bits.AddStatement(absl::StrFormat("return tensor<U8>(%d).Element(%s, %s);", scale.index,
                                      bits.Value(scale.operands[0]), bits.Value(scale.operands[1])));
    plan_.AddFunction(absl::StrFormat("u32 ScaleBits(%s, const auto& at, AllLanes lanes = {})", name), bits);
  }

  void AddDecoding(std::string_view name, const CodedLoad& coded, PlanWriter& about) {
    const std::string_view integers = schedule_.graph[coded.load].dtype == Dtype::kI4 ? "kSigned" : "kUnsigned";
    about.AddConstant("kCodeGroup", coded.group);
    about.AddConstant("kCodes", absl::StrCat("Codes::", coded.entry ? "kTable" : integers));
    about.AddConstant("kZero", absl::StrCat("ZeroPoint::", coded.zero_is_small ? "kSmall" : "kExact"));
    about.AddConstant("kScaleIsExact", coded.scale_is_exact);
    AddNumber(absl::StrFormat("f32 Scale(%s, const auto& at", name), coded.scale);
    AddNumber(absl::StrFormat("f32 Zero(%s, const auto& at", name), coded.zero);
    if (!coded.entry) return;
    LineWriter entry(schedule_, -1, nest_.lanes);
    entry.ProvideBits(coded.load, "code");
    entry.Define({*coded.entry});
    entry.AddStatement(absl::StrFormat("return %s;", entry.Value(*coded.entry)));
    plan_.AddFunction(absl::StrFormat("f32 Entry(%s, u32 code, AllLanes lanes = {})", name), entry);
  }

  // A plain operand's line, whose bits are never decoded, or else where it is.
  std::string DefinePlain(const PlainLoad& plain, bool copied, LineWriter& writer) const {
    const Node& load = schedule_.graph[plain.load];
    const NodeId position = load.operands[0];
    writer.Define(plain.conditions);
    writer.Define(load.operands);
    writer.AddCheck(plain.load);
    std::string lanes = copied ? "true" : "lanes";
    for (const NodeId condition : plain.conditions) lanes = writer.Lanes(lanes, condition);
    const std::string tensor = writer.Tensor(load.index, load.dtype, position);
    if (copied)
      return absl::StrFormat("{%s.AddressOf(%s), %s}", tensor, writer.Value(position), lanes);
    if (writer.IsContiguous(position))
      return absl::StrFormat("%s.LoadRaw(%s, %s)", tensor, writer.Value(position), lanes);
    return absl::StrFormat("%s.GatherRaw(%s, %s)", tensor, writer.Line(position), lanes);
  }

  void AddMap(PlanWriter& about, int map) const {
    std::vector<int> axes;
    for (const TensorMap::Dimension& dimension : schedule_.launch.maps[map].dimensions)
      axes.push_back(dimension.axis);
    about.AddConstant("kMap", map);
    about.AddList("kMapAxes", axes);
  }

  const GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Reduction& reduction_;
  const GpuNest& nest_;
  const GpuStaging& staging_;
  const GpuLeaf& leaf_ = staging_.about_leaf();
  PlanWriter plan_;
};

}  // namespace

std::string EmitStaged(const GpuSchedule& schedule, const Reduction& reduction, const GpuNest& nest,
                       const GpuStaging& staging) {
  return Emitter(schedule, reduction, nest, staging).Run();
}

}  // namespace tilepool
