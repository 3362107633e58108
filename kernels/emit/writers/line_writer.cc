#include "kernels/emit/writers/line_writer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace tilepool {
namespace {

std::string Capitalized(std::string_view word) {
  std::string text(word);
  text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string Constant(const Node& node, Dtype type) {
  if (node.kind == Kind::kBool) return node.bits != 0 ? "true" : "false";
  if (node.kind == Kind::kInteger) {
    return node.bits == Range().low ? absl::StrFormat("i64(%#xU)", node.bits)
                                    : absl::StrFormat("%v(%d)", type, node.bits);
  }
  const double value = RoundTo(type, node.real());
  if (std::isnan(value)) return absl::StrFormat("%v(kNan)", type);
  if (std::isinf(value)) return absl::StrFormat("%v(%skInfinity)", type, value < 0 ? "-" : "");
  return absl::StrFormat("%v(%#.*g)", type, type == Dtype::kF32 ? 9 : 17, value);
}

// How an operation is written, with $0, $1 and $2 for its operands.
std::string_view PatternOf(Op op) {
  static constexpr auto kPatterns = std::to_array<std::pair<Op, std::string_view>>({
      {Op::kNegate, "-$0"},
      {Op::kAbs, "Abs($0)"},
      {Op::kPopCount, "Popcount($0)"},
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
      return Capitalized(kFunctions[node.index]) +
             (node.operands.size() == 1 ? "($0)" : "($0, $1)");
    case Op::kCast:
      if (first.kind == node.kind)
        return absl::StrFormat("Convert<%v>(Through<%s>($0))", type, FormatName(node.dtype));
      return absl::StrFormat("Saturate<%v, %d - 1, %d>($0)", type, LowestOf(node.dtype) + 1,
                             HighestOf(node.dtype));
    case Op::kEncode:
      return absl::StrFormat("Convert<%v>(BitsIn<%s>($0))", type, FormatName(node.dtype));
    case Op::kDecode:
      return absl::StrFormat("Convert<%v>(FromBits<%s>($0))", type, FormatName(node.dtype));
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

LineWriter::LineWriter(const Schedule& schedule, int axis, int lanes, AxisSet aligned)
    : kernel_(*schedule.kernel),
      graph_(schedule.graph),
      flows_(FlowsAlong(graph_, axis, axis >= 0 && Has(aligned, axis) ? lanes : 0)),
      lanes_(lanes),
      parameters_(schedule.Parameters()) {
  // A dynamic step must stay out of the source, so such a ramp is computed as a line.
  for (Flow& flow : flows_) {
    if (flow.step_is_dynamic) flow = {.form = Flow::Form::kVaried};
  }
}

LineWriter::LineWriter(const CpuSchedule& schedule, int axis, int lanes)
    : LineWriter(schedule, axis, lanes, schedule.aligned) {
  codes_ = Codes(graph_, flows_, lanes);
  if (const InPlace* decoder = schedule.decoder()) {
    decoded_axis_ = schedule.line_axis;
    decoded_lines_ = decoder->block[decoded_axis_] * decoder->repeats;
  }
}

LineWriter::LineWriter(const GpuSchedule& schedule, int axis, int lanes)
    : LineWriter(schedule, axis, lanes, schedule.nest.aligned) {
  gpu_nest_ = &schedule.nest;
  alignment_.emplace(schedule, schedule.nest, axis);
}

// The table for 16 bits is large, so it is for the kernels that have no instruction to spare.
bool LineWriter::IsLookedUp(Dtype dtype) const {
  if (gpu_nest_ != nullptr || KindOf(dtype) != Kind::kFloat) return false;
  return BitsOf(dtype) == 8 || (BitsOf(dtype) == 16 && decoded_lines_ > 0);
}

void LineWriter::Provide(NodeId id, std::string expression) {
  names_[id] = std::move(expression);
  codes_.Exclude(graph_, id);
}

void LineWriter::Define(absl::Span<const NodeId> roots, NodeId fused) {
  for (const NodeId id : Needs(roots)) {
    const Node& node = graph_[id];
    if (node.operands.empty()) {
      names_[id] = Leaf(id);
    } else if (const std::optional<NodeId> code = codes_.Of(id); code && codes_.HasTable(id)) {
      AddCheck(*code);
      Name(id, LookUp(id, graph_[*code].IsLoad() ? LoadCodes(*code) : Value(*code)));
    } else {
      AddCheck(id);
      Name(id, node.IsLoad() ? Load(id) : Operation(id, id == fused));
    }
  }
}

bool LineWriter::PrefersInterleaved(NodeId id) const {
  const std::optional<NodeId> code = codes_.Of(id);
  return code && codes_.HasTable(id) && graph_[*code].IsLoad() &&
         CodeBits(graph_[*code]) * lanes_ == 64 && IsContiguous(graph_[*code].operands[0]);
}

std::string LineWriter::DefineInterleaved(NodeId id) {
  const std::optional<NodeId> code = codes_.Of(id);
  if (!code || !PrefersInterleaved(id)) {
    Define({id});
    return absl::StrFormat("Interleave(%s)", Line(id));
  }
  Define(InputsOfTable(id));
  AddCheck(*code);
  const Node& load = graph_[*code];
  const std::string name = absl::StrCat("v", variables_++);
  const auto [tensor, first] = PlaceOf(load);
  const std::string codes = absl::StrFormat("LoadInterleaved(%s, %s, %s)", tensor, first,
                                            Lanes("lanes", load.operands[1]));
  AddStatement(absl::StrFormat("const Line<f32> %s = %s;", name, LookUp(id, codes)));
  return name;
}

std::vector<NodeId> LineWriter::Needs(absl::Span<const NodeId> roots) const {
  std::vector<NodeId> needs;
  absl::flat_hash_set<NodeId> seen;
  for (std::vector<NodeId> pending(roots.begin(), roots.end()); !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (names_.contains(id) || !seen.insert(id).second) continue;
    needs.push_back(id);
    if (codes_.HasTable(id)) {
      std::ranges::copy(InputsOfTable(id), std::back_inserter(pending));
    } else {
      std::ranges::copy(graph_[id].operands, std::back_inserter(pending));
    }
  }
  std::ranges::sort(needs);
  return needs;
}

std::vector<NodeId> LineWriter::ReachOfTable(NodeId id) const {
  return graph_.Reach({id}, [&](NodeId one) { return codes_.Of(one).value_or(one) == one; });
}

std::vector<NodeId> LineWriter::InputsOfTable(NodeId id) const {
  std::vector<NodeId> inputs;
  for (const NodeId one : ReachOfTable(id)) {
    if (codes_.Of(one) == one && graph_[one].IsLoad()) {
      std::ranges::copy(graph_[one].operands, std::back_inserter(inputs));
    } else if (codes_.Of(one).value_or(one) == one) {
      inputs.push_back(one);
    }
  }
  return inputs;
}

std::string LineWriter::LookUp(NodeId id, std::string_view codes) {
  // Inside the function, the nodes stand for their values at every code.
  std::string outer = std::exchange(body_, "");
  const auto outer_names = names_;
  int bits = 0;
  for (const NodeId one : ReachOfTable(id)) {
    const Node& node = graph_[one];
    if (codes_.Of(one) == one) {
      bits = CodeBits(node);
      Name(one, node.IsLoad() ? absl::StrFormat("Decode<%s>(codes)", FormatName(node.dtype))
                              : absl::StrFormat("IntegersOf<%d, %d, %d>(codes)", bits,
                                                node.range.low, node.range.high));
    } else if (codes_.Of(one)) {
      Name(one, node.IsLoad() ? Load(one) : Operation(one, false));
    }
  }
  AddStatement(absl::StrFormat("return %s;", Value(id)));
  names_ = outer_names;
  const std::string inner = std::exchange(body_, std::move(outer));
  return absl::StrFormat(
      "LookUp<%d>(%s, [&](Line<u32> codes, AllLanes lanes) TILE_LAMBDA {\n  %s  })", bits, codes,
      absl::StrReplaceAll(inner, {{"\n", "\n  "}}));
}

void LineWriter::Name(NodeId id, std::string_view expression) {
  std::string type;
  if (graph_[id].kind == Kind::kBool) {
    type = IsLine(id) ? "Mask" : "bool";
  } else if (IsLine(id)) {
    type = absl::StrFormat("Line<%v>", TypeOf(id));
  } else {
    type = NameOf(NumberTypeOf(id));
  }
  names_[id] = absl::StrCat("v", variables_++);
  AddStatement(absl::StrFormat("const %s %s = %s;", type, names_[id], expression));
}

void LineWriter::AddCheck(NodeId load) {
  const Node& node = graph_[load];
  if (node.op != Op::kCheckedLoad) return;
  AddStatement(
      absl::StrFormat("Check(lanes, %s, ReadFault(%d));", Value(node.operands[1]), node.index));
}

std::string LineWriter::DefineStores(std::string_view more) {
  Define(kernel_.StoreRoots());
  std::vector<std::string> statements;
  statements.reserve(kernel_.stores.size());
  for (const Store& store : kernel_.stores) statements.push_back(CheckedStore(store, more));
  return absl::StrJoin(statements, "\n    ");
}

void LineWriter::ReturnStores() {
  AddStatement(absl::StrFormat("return [=, this]() TILE_LAMBDA { %s };", DefineStores("")));
}

std::string LineWriter::CheckedStore(const Store& store, std::string_view more) {
  std::string lanes = Lanes("lanes", store.wanted);
  if (!graph_.IsTrue(store.inside)) {
    AddStatement(
        absl::StrFormat("Check(%s, %s, WriteFault(%d));", lanes, Value(store.inside), store.slot));
    lanes = Lanes(lanes, store.inside);
  }
  const std::string tensor = Tensor(store.slot, store.dtype, store.position);
  if (IsContiguous(store.position) && !store.update)
    return absl::StrFormat("%s.Store(%s, %s, %s%s);", tensor, Value(store.position),
                           Line(store.value), lanes, more);
  if (IsStrided(store.position, store.dtype) && BitsOf(store.dtype) >= 8 && !store.update)
    return absl::StrFormat("StoreStrided<%d>(%s, %s, %s, %s);", flows_[store.position].step, tensor,
                           Value(store.position), Line(store.value), lanes);
  const auto is_place = [&](NodeId id) { return graph_[id].op == Op::kTotal; };
  if (gpu_nest_ == nullptr && std::holds_alternative<Tally>(kernel_.family) && !store.update &&
      std::ranges::any_of(graph_.Reach({store.position}), is_place))
    return absl::StrFormat("Deal(%s, %s, %s, %s);", tensor, Line(store.position), Line(store.value),
                           lanes);
  if (!store.update)
    return absl::StrFormat("%s.Scatter(%s, %s, %s);", tensor, Line(store.position),
                           Line(store.value), lanes);
  if (store.update != Op::kAdd) {
    const Dtype type = KindOf(store.dtype) == Kind::kFloat ? graph_.real() : Dtype::kI64;
    return absl::StrFormat("%s.KeepExtreme<%v>(%s, %s, %s);", tensor, store.update == Op::kMaximum,
                           Line(store.position), Line(store.value, type), lanes);
  }
  const Dtype addend = KindOf(store.dtype) == Kind::kFloat ? Dtype::kF64 : Dtype::kI64;
  return absl::StrFormat("%s.AddInto%s(%s, %s, %s);", tensor, store.compensates ? "Pairs" : "",
                         Line(store.position), Line(store.value, addend), lanes);
}

std::string LineWriter::Tensor(int slot, Dtype dtype, NodeId position) const {
  const int multiple =
      alignment_ && IsContiguous(position) ? alignment_->MultipleOf(slot, dtype, position) : 1;
  return absl::StrFormat("tensor<%s%s>(%d)", FormatName(dtype),
                         multiple > 1 ? absl::StrCat(", ", multiple) : "", slot);
}

std::pair<std::string, std::string> LineWriter::PlaceOf(const Node& load) const {
  const std::string tensor = Tensor(load.index, load.dtype, load.operands[0]);
  if (decoded_lines_ == 0 || BitsOf(load.dtype) >= 8) return {tensor, Value(load.operands[0])};
  // A line's place in its run is a constant. Kept apart, it leaves one address for the whole run.
  const std::string offset =
      absl::StrFormat("at[%d] & %d", decoded_axis_, (decoded_lines_ - 1) * lanes_);
  return {absl::StrFormat("%s.From(%s)", tensor, offset),
          absl::StrFormat("%s - (%s)", Value(load.operands[0]), offset)};
}

std::string LineWriter::Leaf(NodeId id) const {
  const Node& node = graph_[id];
  if (node.op == Op::kConstant) return Constant(node, NumberTypeOf(id));
  if (node.op == Op::kAxis) return absl::StrFormat("at[%d]", node.index);
  if (node.op == Op::kTotal)
    return kernel_.HasSeveralTotals() ? absl::StrFormat("total[%d]", node.index) : "total";
  const auto index =
      std::ranges::find(parameters_, id) - parameters_.begin() + std::ssize(kernel_.slots);
  return absl::StrFormat("scalar<%v>(%d)", NumberTypeOf(id), index);
}

std::string LineWriter::Load(NodeId id) const {
  const Node& node = graph_[id];
  const NodeId position = node.operands[0];
  const NodeId inside = node.operands[1];
  const std::string tensor = Tensor(node.index, node.dtype, position);
  const std::optional<NearLoad> near =
      gpu_nest_ != nullptr ? std::nullopt : AsNearLoad(graph_, flows_, id, lanes_);
  std::string load;
  if (!IsLine(id)) {
    const std::string place = Value(position) + (graph_.IsTrue(inside) ? "" : ", " + Value(inside));
    load = IsLookedUp(node.dtype) ? absl::StrFormat("LookUpElement(%s, %s)", tensor, place)
                                  : absl::StrFormat("%s.Element(%s)", tensor, place);
  } else if (IsContiguous(position)) {
    const auto [from, first] = PlaceOf(node);
    load = absl::StrFormat("%s.Load(%s, %s)", from, first, Lanes("lanes", inside));
  } else if (IsStrided(position, node.dtype)) {
    load = absl::StrFormat("Decode<%s>(%s)", FormatName(node.dtype), LoadRaw(id));
  } else if (near) {
    load = absl::StrFormat("GatherNear<%d>(%s, %s, %s)", graph_[near->offset].range.high + 1,
                           tensor, near->first ? Value(*near->first) : "0", Line(near->offset));
  } else {
    load = absl::StrFormat("%s.Gather(%s, %s)", tensor, Line(position), Lanes("lanes", inside));
  }
  return Widened(node, std::move(load));
}

std::string LineWriter::Widened(const Node& load, std::string value) const {
  const bool widens =
      load.kind == Kind::kFloat && graph_.real() == Dtype::kF64 && load.dtype != Dtype::kF64;
  return widens ? absl::StrCat("Convert<f64>(", value, ")") : std::move(value);
}

void LineWriter::ProvideBits(NodeId load, std::string_view expression) {
  const Node& node = graph_[load];
  Name(load, Widened(node, absl::StrFormat("Decode<%s>(%s)", FormatName(node.dtype), expression)));
}

std::string LineWriter::LoadRaw(NodeId id) const {
  const Node& node = graph_[id];
  const NodeId position = node.operands[0];
  const std::string tensor = Tensor(node.index, node.dtype, position);
  const std::string lanes = Lanes("lanes", node.operands[1]);
  if (IsStrided(position, node.dtype))
    return absl::StrFormat("LoadRawStrided<%d>(%s, %s, %s)", flows_[position].step, tensor,
                           Value(position), lanes);
  if (!IsContiguous(position))
    return absl::StrFormat("%s.GatherRaw(%s, %s)", tensor, Line(position), lanes);
  const auto [moved, first] = PlaceOf(node);
  return absl::StrFormat("%s.LoadRaw(%s, %s)", moved, first, lanes);
}

std::string LineWriter::LoadCodes(NodeId id) const {
  const Node& node = graph_[id];
  if (!IsContiguous(node.operands[0])) return LoadRaw(id);
  const auto [tensor, first] = PlaceOf(node);
  return absl::StrFormat("LoadCodes(%s, %s, %s)", tensor, first, Lanes("lanes", node.operands[1]));
}

std::string LineWriter::Operation(NodeId id, bool fused) const {
  const Node& node = graph_[id];
  const bool is_line = IsLine(id);
  // Integers meet in the widest type among the operands and the result.
  const auto is_wide = [&](NodeId one) {
    return (is_line ? TypeOf(one) : NumberTypeOf(one)) == Dtype::kI64;
  };
  const bool wide = is_wide(id) || std::ranges::any_of(node.operands, is_wide);
  const Dtype integer = wide ? Dtype::kI64 : Dtype::kI32;
  // A GPU's compiler takes the overflow of a plain signed number as impossible.
  const bool may_wrap = alignment_ && !is_line && node.kind == Kind::kInteger &&
                        node.range == Range() &&
                        (node.op == Op::kAdd || node.op == Op::kSubtract ||
                         node.op == Op::kMultiply || node.op == Op::kNegate);
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const NodeId operand = node.operands[i];
    const Dtype type = graph_[operand].kind == Kind::kInteger ? integer : TypeOf(operand);
    operands[i] =
        is_line && (node.op != Op::kSelect || i > 0) ? Line(operand, type) : Number(operand, type);
    if (may_wrap) operands[i] = absl::StrCat("Wrapping(", operands[i], ")");
  }
  const Dtype type = node.kind == Kind::kInteger ? integer : TypeOf(id);
  std::string pattern =
      fused && node.op == Op::kMultiply ? "Times($0, $1)" : SpecialPatternOf(graph_, node, type);
  if (uses_quick_exp_ && node.op == Op::kFunction && kFunctions[node.index] == "exp")
    pattern = "QuickExp($0)";
  const std::string text = absl::Substitute(pattern, operands[0], operands[1], operands[2]);
  return is_line && type != TypeOf(id) ? absl::StrFormat("Convert<%v>(%s)", TypeOf(id), text)
                                       : text;
}

bool LineWriter::IsLine(NodeId id) const { return flows_[id].form == Flow::Form::kVaried; }

bool LineWriter::IsStrided(NodeId position, Dtype dtype) const {
  return gpu_nest_ == nullptr && tilepool::IsStrided(flows_[position], dtype);
}

Dtype LineWriter::TypeOf(NodeId id) const {
  const Node& node = graph_[id];
  if (node.kind != Kind::kInteger) return node.kind == Kind::kFloat ? graph_.real() : Dtype::kBool;
  return node.range.Within(Range::Of(Dtype::kI32)) ? Dtype::kI32 : Dtype::kI64;
}

Dtype LineWriter::NumberTypeOf(NodeId id) const {
  if (graph_[id].kind != Kind::kInteger) return TypeOf(id);
  // Along a chain a coordinate exceeds its range, by up to as much again.
  constexpr Range kNarrow = {.low = -(int64_t{1} << 30), .high = int64_t{1} << 30};
  const bool narrow = gpu_nest_ != nullptr && gpu_nest_->narrow && graph_[id].range.Within(kNarrow);
  return narrow ? Dtype::kI32 : Dtype::kI64;
}

std::string LineWriter::Number(NodeId id, Dtype type) const {
  const bool widens = graph_[id].kind == Kind::kInteger && type != NumberTypeOf(id);
  return widens ? absl::StrFormat("%v(%s)", type, Value(id)) : Value(id);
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
