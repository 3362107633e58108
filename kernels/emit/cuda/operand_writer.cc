#include "kernels/emit/cuda/operand_writer.h"

#include <array>
#include <vector>

#include "core/schedule/cuda/operands.h"
#include "kernels/emit/cuda/frame.h"

namespace tilepool {

LineWriter OperandWriter::WriterOfNumbers(absl::Span<const NodeId> roots) const {
  LineWriter writer(schedule_, -1, nest_.lanes);
  for (const NodeId id : schedule_.graph.Reach(roots)) {
    if (schedule_.graph[id].op == Op::kSubtotal)
      writer.Provide(id, absl::StrCat("dot", schedule_.graph[id].index));
  }
  return writer;
}

void OperandWriter::AddNumber(std::string_view start, NodeId node) {
  LineWriter writer = WriterOfNumbers({node});
  writer.Define({node});
  writer.AddStatement(absl::StrFormat("return %s;", writer.Value(node)));
  plan_.AddFunction(absl::StrCat(start, ", AllLanes lanes = {})"), writer);
}

PlanWriter OperandWriter::LayoutOf(const GpuOperand& operand) const {
  const bool tf32 = leaf_.on_tensor_cores && operand.dtype == Dtype::kF32;
  PlanWriter about;
  about.AddType("Format", tf32 ? "Tf32" : FormatName(operand.dtype));
  about.AddList("kAxes", operand.axes);
  about.AddList("kDepthAxes", operand.depth);
  about.AddConstant("kWidth", WidthOf(nest_, operand));
  about.AddConstant("kByDepth", operand.by_depth);
  return about;
}

void OperandWriter::AddOperand(std::string_view name, const GpuOperand& operand,
                               std::string_view padding) {
  static constexpr auto kDeliveries =
      std::to_array<std::string_view>({"", "kSync", "kAsync", "kTma"});
  PlanWriter about = LayoutOf(operand);
  about.AddConstant("kWidthFirst", operand.width_first);
  about.AddConstant("kDelivery",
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

  LineWriter writer(schedule_, operand.transposed_width > 0 ? -1 : LineAxisOf(operand),
                    nest_.lanes);
  const bool copied = operand.delivery == Delivery::kAsync || operand.transposed_width > 0;
  std::string line;
  if (operand.plain) {
    line = DefinePlain(*operand.plain, copied, writer);
  } else {
    writer.Define({operand.node});
    line = absl::StrFormat("Encode<%s::Format>(%s)", name, writer.Line(operand.node));
  }
  writer.AddStatement(absl::StrFormat("return %s;", line));
  plan_.AddFunction(copied ? absl::StrFormat("Source Locate(%s, const auto& at, bool lanes)", name)
                           : absl::StrFormat("auto Evaluate(%s, const auto& at, auto lanes)", name),
                    writer);
}

void OperandWriter::AddCodes(std::string_view name, int scale_group, const CodedLoad& coded,
                             PlanWriter& about) {
  const Node& load = schedule_.graph[coded.load];
  about.AddConstant("kAlignment", coded.alignment);
  LineWriter place(schedule_, -1, nest_.lanes);
  const std::string source =
      DefinePlain({.load = coded.load, .conditions = {load.operands[1]}}, true, place);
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
  plan_.AddFunction(absl::StrFormat("u32 ScaleBits(%s, const auto& at, AllLanes lanes = {})", name),
                    bits);
}

void OperandWriter::AddDecoding(std::string_view name, const CodedLoad& coded, PlanWriter& about) {
  const std::string_view integers =
      schedule_.graph[coded.load].dtype == Dtype::kI4 ? "kSigned" : "kUnsigned";
  about.AddConstant("kCodeGroup", coded.group);
  about.AddConstant("kCodes", absl::StrCat("Codes::", coded.entry ? "kTable" : integers));
  about.AddConstant("kZero",
                    absl::StrCat("ZeroPoint::", coded.zero_is_small ? "kSmall" : "kExact"));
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

std::string OperandWriter::DefinePlain(const PlainLoad& plain, bool copied,
                                       LineWriter& writer) const {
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

void OperandWriter::AddMap(PlanWriter& about, int map) const {
  std::vector<int> axes;
  for (const TensorMap::Dimension& dimension : schedule_.launch.maps[map].dimensions)
    axes.push_back(dimension.axis);
  about.AddConstant("kMap", map);
  about.AddList("kMapAxes", axes);
}

}  // namespace tilepool
