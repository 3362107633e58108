#include "kernels/emit/cuda.h"

#include <array>
#include <vector>

#include "core/plan/cuda/operands.h"
#include "kernels/emit/cuda_frame.h"
#include "kernels/emit/plan_writer.h"

namespace tilepool {
namespace {

class Emitter {
 public:
  Emitter(const Kernel& kernel, const GpuNest& nest)
      : kernel_(kernel), nest_(nest), launch_(kernel.gpu_launch) {}

  std::string Run() && {
    AddGeometry(kernel_, nest_, plan_);
    std::string_view header = "map";
    std::string_view family = "Map";
    if (!nest_.staging) {
      plan_.AddConstant("kLineAxis", nest_.line_axis);
      plan_.AddList("kThreadBits", nest_.thread_bits);
      plan_.AddList("kRepeats", nest_.repeats);
    }
    if (kernel_.reduction) plan_.AddMonoid(*kernel_.reduction);
    if (kernel_.reduction && nest_.staging) {
      header = nest_.staging->leaf == Leaf::kWgmma ? "contract_sm90" : "contract";
      family = "Contract";
      AddStaged(*nest_.staging, *kernel_.reduction);
    } else if (kernel_.reduction) {
      header = "reduce";
      family = "Reduce";
      AddTerm(*kernel_.reduction);
      plan_.AddBounds(kernel_, nest_.lanes);
    }
    int line = nest_.line_axis < kernel_.result_rank ? nest_.line_axis : -1;
    if (nest_.staging) line = nest_.staging->operands[1].axes.back();
    AddWrite(kernel_, nest_, line, plan_);
    return FrameSource(kernel_, nest_, plan_, header, family);
  }

 private:
  void AddTerm(const Reduction& reduction) {
    const Node& term = kernel_.graph[reduction.term];
    LineWriter writer(kernel_, nest_.line_axis, nest_.lanes);
    std::string values;
    if (reduction.monoid == Monoid::kSum && term.op == Op::kMultiply && term.kind == Kind::kFloat) {
      writer.Define({term.operands[0], term.operands[1], reduction.kept});
      values = absl::StrFormat("Factors<%v>{%s, %s}", reduction.type, writer.Line(term.operands[0]),
                               writer.Line(term.operands[1]));
    } else {
      writer.Define(kernel_.TermRoots());
      values = writer.Line(reduction.term, reduction.type);
    }
    writer.AddStatement(
        absl::StrFormat("return Keep(%s, %s);", values, writer.Lanes("lanes", reduction.kept)));
    plan_.AddFunction("auto Term(const auto& at, auto lanes)", writer);
  }

  void AddStaged(const GpuStaging& staging, const Reduction& reduction) {
    static constexpr auto kLeaves = std::to_array<std::string_view>({"", "Fma", "Mma", "Wgmma"});
    plan_.AddConstant("kPlaneRows", staging.plane_rows);
    plan_.AddConstant("kPlaneColumns", staging.plane_columns);
    plan_.AddConstant("kStages", staging.stages);
    plan_.AddType("Leaf", absl::StrCat(kLeaves[static_cast<size_t>(staging.leaf)], "Leaf<Plan>"));
    // Under min and max, the identity plus 0 is the identity.
    AddOperand("Rows", staging, staging.operands[0],
               reduction.monoid == Monoid::kSum ? "0" : "Monoid::kIdentity");
    AddOperand("Columns", staging, staging.operands[1], "0");
    if (staging.leaf != Leaf::kWgmma) return;

    plan_.AddConstant("kBarriersOffset", staging.barriers_offset);
    plan_.AddConstant("kStoresByTma", staging.result_map >= 0);
    if (staging.result_map < 0) return;
    const Store& store = kernel_.store;
    PlanWriter result;
    result.AddType("Format", FormatName(store.dtype));
    AddMap(result, staging.result_map);
    plan_.AddStruct("Result", result);
    LineWriter writer(kernel_, -1, nest_.lanes);
    writer.Define({store.value});
    writer.AddStatement(
        absl::StrFormat("return Encode<Result::Format>(%s);", writer.Line(store.value)));
    plan_.AddFunction("auto Finish(auto total, AllLanes lanes = {})", writer);
  }

  void AddOperand(std::string_view name, const GpuStaging& staging, const GpuOperand& operand,
                  std::string_view padding) {
    static constexpr auto kDeliveries =
        std::to_array<std::string_view>({"", "kSync", "kAsync", "kTma"});
    const bool tf32 = staging.leaf != Leaf::kFma && operand.dtype == Dtype::kF32;
    PlanWriter about;
    about.AddType("Format", tf32 ? "Tf32" : FormatName(operand.dtype));
    about.AddList("kAxes", operand.axes);
    about.AddConstant("kByDepth", operand.by_depth);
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
    plan_.AddStruct(name, about);
    if (operand.delivery == Delivery::kTma) return;

    LineWriter writer(kernel_, LineAxisOf(nest_, operand), nest_.lanes);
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
    const Node& load = kernel_.graph[plain.load];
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
    for (const TensorMap::Dimension& dimension : launch_.maps[map].dimensions)
      axes.push_back(dimension.axis);
    about.AddConstant("kMap", map);
    about.AddList("kMapAxes", axes);
  }

  const Kernel& kernel_;
  const GpuNest& nest_;
  const GpuLaunch& launch_;
  PlanWriter plan_;
};

}  // namespace

std::string EmitForGpu(const Kernel& kernel, const GpuNest& nest) {
  return Emitter(kernel, nest).Run();
}

}  // namespace tilepool
