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
    plan_.AddType("Monoid", MonoidName(schedule_, reduction_));
    plan_.AddConstant("kPlaneRows", staging_.plane_rows);
    plan_.AddConstant("kPlaneColumns", staging_.plane_columns);
    plan_.AddConstant("kPlaneDepth", ProductOn(nest_.block, nest_.reduced) / staging_.sharers);
    plan_.AddConstant("kGroup", staging_.group);
    plan_.AddConstant("kStages", staging_.stages);
    if (leaf_.has_fillers) plan_.AddConstant("kBarriersOffset", staging_.barriers_offset);
    if (!staging_.columns().is_absent) plan_.AddType("Leaf", LeafFor("Plan"));
    AddBounds();
    const auto* pairwise = kernel_.As<Pairwise>();
    if (pairwise != nullptr) {
      AddPairwise(*pairwise);
    } else {
      AddContraction();
    }
    const AxisOrder& columns = staging_.columns().axes;
    AddWrite(schedule_, nest_, columns.empty() ? -1 : columns.back(), plan_);
    if (pairwise == nullptr)
      return FrameSource(schedule_, nest_, plan_, leaf_.has_fillers ? "contract_sm90" : "contract",
                         "Contract");
    return FrameSource(schedule_, nest_, plan_, leaf_.has_fillers ? "attention_sm90" : "pairwise",
                       "Pairwise");
  }

 private:
  [[nodiscard]] std::string LeafFor(std::string_view plan) const {
    return absl::StrFormat("%s<%s>", leaf_.type, plan);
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
    if (!leaf_.has_fillers) return;

    plan_.AddConstant("kStoresByTma", staging_.result_map >= 0);
    if (staging_.result_map < 0) return;
    const Store& store = kernel_.store();
    PlanWriter result;
    result.AddType("Format", FormatName(store.dtype));
    AddMap(result, staging_.result_map);
    plan_.AddStruct("Result", result);
    LineWriter writer(schedule_, -1, nest_.lanes);
    writer.Define({store.value});
    writer.AddStatement(
        absl::StrFormat("return Encode<Result::Format>(%s);", writer.Line(store.value)));
    plan_.AddFunction("auto Finish(auto total, AllLanes lanes = {})", writer);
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
      AddOperand("Values", staging_.columns(), "0");
      plan_.AddType("Columns", "Values");
    }
    plan_.AddConstant("kCopiesAny", std::ranges::count(staging_.operands, Delivery::kAsync,
                                                       &GpuOperand::delivery) > 0);
    plan_.AddConstant("kScoresInBits", staging_.scores_in_bits);
    plan_.AddConstant("kEmptyRowIsNan", pairwise.empty_row == EmptyRow::kNan);
    plan_.AddConstant("kKeepsSpans", staging_.keeps_spans);
    const std::string parameters =
        absl::StrFormat("(const auto& at, %v dot0 = 0, %v dot1 = 0", real, real);
    AddNumber(absl::StrCat(reduction_.type, " Score", parameters), staging_.score);
    AddNumber("bool Keeps" + parameters, staging_.kept);
    if (const Ranking* ranking = kernel_.ranking()) {
      plan_.AddRanking(*ranking);
      plan_.AddConstant("kRanks", staging_.ranks);
      AddNumber("Key Tag" + parameters, ranking->tag);
    }
    if (!leaf_.has_fillers) return;
    plan_.AddConstant("kFillerRegisters", staging_.registers.filler);
    plan_.AddConstant("kPlaneRegisters", staging_.registers.plane);
  }

  // A function that returns `node` at one point. `start` is its signature, less the end.
  void AddNumber(std::string_view start, NodeId node) {
    LineWriter writer(schedule_, -1, nest_.lanes);
    for (const NodeId id : schedule_.graph.Reach({node})) {
      if (schedule_.graph[id].op == Op::kSubtotal)
        writer.Provide(id, absl::StrCat("dot", schedule_.graph[id].index));
    }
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
    plan_.AddStruct(name, about);
    if (operand.scale)
      AddNumber(absl::StrFormat("f32 Scale(%s, const auto& at", name), *operand.scale);
    if (operand.delivery == Delivery::kTma) return;

    LineWriter writer(schedule_, LineAxisOf(operand), nest_.lanes);
    const bool copied = operand.delivery == Delivery::kAsync;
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
