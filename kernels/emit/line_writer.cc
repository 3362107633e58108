#include "kernels/emit/line_writer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"

namespace tilepool {
namespace {

std::string Capitalized(std::string_view word) {
  std::string text(word);
  text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string Constant(const Node& node, Dtype real) {
  if (node.kind == Kind::kBool) return node.bits != 0 ? "true" : "false";
  if (node.kind == Kind::kInteger) {
    return node.bits == Range().low ? absl::StrFormat("i64(%#xU)", node.bits)
                                    : absl::StrFormat("i64(%d)", node.bits);
  }
  const double value = RoundTo(real, node.real());
  if (std::isnan(value)) return absl::StrFormat("%v(kNan)", real);
  if (std::isinf(value)) return absl::StrFormat("%v(%skInfinity)", real, value < 0 ? "-" : "");
  return absl::StrFormat("%v(%#.*g)", real, real == Dtype::kF32 ? 9 : 17, value);
}

// How an operation is written, with $0, $1 and $2 for its operands.
std::string_view PatternOf(Op op) {
  static constexpr auto kPatterns = std::to_array<std::pair<Op, std::string_view>>({
      {Op::kNegate, "-$0"},
      {Op::kAbs, "Abs($0)"},
      {Op::kNot, "~$0"},
      {Op::kAdd, "$0 + $1"},
      {Op::kSubtract, "$0 - $1"},
      {Op::kMultiply, "$0 * $1"},
      {Op::kDivide, "$0 / $1"},
      {Op::kFloorDivide, "FloorDivide($0, $1)"},
      {Op::kModulo, "Modulo($0, $1)"},
      {Op::kPower, "Power($0, $1)"},
      {Op::kMinimum, "Minimum($0, $1)"},
      {Op::kMaximum, "Maximum($0, $1)"},
      {Op::kAnd, "$0 & $1"},
      {Op::kOr, "$0 | $1"},
      {Op::kXor, "$0 ^ $1"},
      {Op::kShiftLeft, "ShiftLeft($0, $1)"},
      {Op::kShiftRight, "ShiftRight($0, $1)"},
      {Op::kLess, "Holds($0 < $1)"},
      {Op::kLessEqual, "Holds($0 <= $1)"},
      {Op::kEqual, "Holds($0 == $1)"},
      {Op::kNotEqual, "Holds($0 != $1)"},
      {Op::kSelect, "Select($0, $1, $2)"},
  });
  return std::ranges::find(kPatterns, op, &std::pair<Op, std::string_view>::first)->second;
}

// The pattern for a result of `type`: a cheaper one where the operands allow.
std::string SpecialPatternOf(const Graph& graph, const Node& node, Dtype type) {
  const Node& first = graph[node.operands[0]];
  switch (node.op) {
    case Op::kToInteger:
      return absl::StrFormat("AsInteger<%v>($0)", type);
    case Op::kToFloat:
      return absl::StrFormat("Convert<%v>($0)", type);
    case Op::kRandom:
      return absl::StrFormat("Random<%v>($0, $1)", type);
    case Op::kFunction:
      return Capitalized(kFunctions[node.index]) + "($0)";
    case Op::kCast:
      if (first.kind == node.kind)
        return absl::StrFormat("Convert<%v>(Through<%s>($0))", type, FormatName(node.dtype));
      return absl::StrFormat("Saturate<%v, %d - 1, %d>($0)", type, LowestOf(node.dtype) + 1,
                             HighestOf(node.dtype));
    case Op::kNot:
      if (node.kind == Kind::kBool) return "Not($0)";
      break;
    case Op::kFloorDivide:
    case Op::kModulo: {
      const int64_t divisor = graph.ConstantInteger(node.operands[1]).value_or(0);
      if (divisor < 1) break;
      const bool divides = node.op == Op::kFloorDivide;
      if (std::has_single_bit(static_cast<uint64_t>(divisor))) {
        return divides ? absl::StrCat("$0 >> ", std::countr_zero(static_cast<uint64_t>(divisor)))
                       : "$0 & ($1 - 1)";
      }
      if (first.range.low >= 0) return divides ? "$0 / $1" : "$0 % $1";
      break;
    }
    default:
      break;
  }
  return std::string(PatternOf(node.op));
}

}  // namespace

std::string FormatName(Dtype dtype) { return Capitalized(NameOf(dtype)); }

LineWriter::LineWriter(const Kernel& kernel, int axis, int lanes)
    : kernel_(kernel),
      graph_(kernel.graph),
      flows_(FlowsAlong(graph_, axis, axis >= 0 && Has(kernel.nest.aligned, axis) ? lanes : 0)),
      parameters_(kernel.Parameters()) {
  // A dynamic step must stay out of the source, so such a ramp is computed as a line.
  for (Flow& flow : flows_) {
    if (flow.step_is_dynamic) flow = {.form = Flow::Form::kVaried};
  }
}

void LineWriter::Define(absl::Span<const NodeId> roots, NodeId fused) {
  for (const NodeId id : graph_.Reach(roots)) {
    const Node& node = graph_[id];
    if (names_.contains(id)) continue;
    if (node.operands.empty()) {
      names_[id] = Leaf(id);
      continue;
    }
    if (node.op == Op::kCheckedLoad) {
      AddStatement(
          absl::StrFormat("Check(lanes, %s, ReadFault(%d));", Value(node.operands[1]), node.index));
    }
    const std::string expression = node.IsLoad() ? Load(id) : Operation(id, id == fused);
    std::string type;
    if (node.kind == Kind::kBool) {
      type = IsLine(id) ? "Mask" : "bool";
    } else if (IsLine(id)) {
      type = absl::StrFormat("Line<%v>", TypeOf(id));
    } else {
      type = NameOf(node.kind == Kind::kFloat ? graph_.real() : Dtype::kI64);
    }
    names_[id] = absl::StrCat("v", variables_++);
    AddStatement(absl::StrFormat("const %s %s = %s;", type, names_[id], expression));
  }
}

std::string LineWriter::Leaf(NodeId id) const {
  const Node& node = graph_[id];
  if (node.op == Op::kConstant) return Constant(node, graph_.real());
  if (node.op == Op::kAxis) return absl::StrFormat("at[%d]", node.index);
  if (node.op == Op::kTotal) return "total";
  const std::array<Dtype, 3> types = {Dtype::kBool, Dtype::kI64, graph_.real()};  // By Kind.
  const auto index =
      std::ranges::find(parameters_, id) - parameters_.begin() + std::ssize(kernel_.slots);
  return absl::StrFormat("scalar<%v>(%d)", types[static_cast<size_t>(node.kind)], index);
}

std::string LineWriter::Load(NodeId id) const {
  const Node& node = graph_[id];
  const NodeId position = node.operands[0];
  const NodeId inside = node.operands[1];
  std::string load = absl::StrFormat("tensor<%s>(%d).", FormatName(node.dtype), node.index);
  if (!IsLine(id)) {
    absl::StrAppend(&load, "Element(", Value(position),
                    graph_.IsTrue(inside) ? "" : ", " + Value(inside), ")");
  } else if (IsContiguous(position)) {
    const bool ahead = std::ranges::binary_search(kernel_.nest.prefetched, id);
    absl::StrAppend(&load, ahead ? "LoadAhead(" : "Load(", Value(position), ", ",
                    Lanes("lanes", inside),
                    ahead ? absl::StrCat(", ", kernel_.nest.prefetch_bytes) : "", ")");
  } else {
    absl::StrAppend(&load, "Gather(", Line(position), ", ", Lanes("lanes", inside), ")");
  }
  const bool widens =
      node.kind == Kind::kFloat && graph_.real() == Dtype::kF64 && node.dtype != Dtype::kF64;
  return widens ? absl::StrCat("Convert<f64>(", load, ")") : load;
}

std::string LineWriter::Operation(NodeId id, bool fused) const {
  const Node& node = graph_[id];
  const bool is_line = IsLine(id);
  // Integers meet in the widest type among the operands and the result.
  Dtype integer = is_line && TypeOf(id) != Dtype::kI64 ? Dtype::kI32 : Dtype::kI64;
  for (const NodeId operand : node.operands) {
    if (TypeOf(operand) == Dtype::kI64) integer = Dtype::kI64;
  }
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const NodeId operand = node.operands[i];
    const Dtype type = graph_[operand].kind == Kind::kInteger ? integer : TypeOf(operand);
    operands[i] =
        is_line && (node.op != Op::kSelect || i > 0) ? Line(operand, type) : Value(operand);
  }
  const Dtype type = node.kind == Kind::kInteger ? integer : TypeOf(id);
  const std::string pattern =
      fused && node.op == Op::kMultiply ? "Times($0, $1)" : SpecialPatternOf(graph_, node, type);
  const std::string text = absl::Substitute(pattern, operands[0], operands[1], operands[2]);
  return is_line && type != TypeOf(id) ? absl::StrFormat("Convert<%v>(%s)", TypeOf(id), text)
                                       : text;
}

bool LineWriter::IsLine(NodeId id) const { return flows_[id].form == Flow::Form::kVaried; }

Dtype LineWriter::TypeOf(NodeId id) const {
  const Node& node = graph_[id];
  if (node.kind != Kind::kInteger) return node.kind == Kind::kFloat ? graph_.real() : Dtype::kBool;
  return node.range.Within(Range::Of(Dtype::kI32)) ? Dtype::kI32 : Dtype::kI64;
}

std::string LineWriter::Value(NodeId id) const { return names_.at(id); }

std::string LineWriter::Line(NodeId id, Dtype type) const {
  const Flow& flow = flows_[id];
  if (IsLine(id))
    return type == TypeOf(id) ? Value(id) : absl::StrFormat("Convert<%v>(%s)", type, Value(id));
  if (type == Dtype::kBool) return absl::StrFormat("MaskOf(%s)", Value(id));
  if (flow.IsUniform()) return absl::StrFormat("Splat<%v>(%s)", type, Value(id));
  return absl::StrFormat("Ramp<%v>(%s, %d)", type, Value(id), flow.step);
}

std::string LineWriter::Lanes(std::string_view lanes, NodeId condition) const {
  if (graph_.IsTrue(condition)) return std::string(lanes);
  return absl::StrFormat("Both(%s, %s)", lanes, Value(condition));
}

void LineWriter::AddStatement(std::string_view statement) {
  absl::StrAppend(&body_, "    ", statement, "\n");
}

}  // namespace tilepool
