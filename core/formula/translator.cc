#include "core/formula/translator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/formula/comparison.h"
#include "core/status.h"

namespace tilepool {
namespace {

using Form = Phrase::Form;

constexpr uint32_t Bit(Dtype dtype) { return uint32_t{1} << static_cast<int>(dtype); }

struct OperatorSymbol {
  std::string_view text;
  Op op;
  bool swapped = false;
};

constexpr auto kOperators = std::to_array<OperatorSymbol>({
    {"+", Op::kAdd},
    {"-", Op::kSubtract},
    {"*", Op::kMultiply},
    {"/", Op::kDivide},
    {"//", Op::kFloorDivide},
    {"%", Op::kModulo},
    {"**", Op::kPower},
    {"<", Op::kLess},
    {"<=", Op::kLessEqual},
    {">", Op::kLess, true},
    {">=", Op::kLessEqual, true},
    {"==", Op::kEqual},
    {"!=", Op::kNotEqual},
    {"<<", Op::kShiftLeft},
    {">>", Op::kShiftRight},
    {"&", Op::kAnd},
    {"and", Op::kAnd},
    {"|", Op::kOr},
    {"or", Op::kOr},
    {"^", Op::kXor},
    {"~", Op::kNot},
    {"not", Op::kNot},
});

// A small whole power is a product, and a half is a root.
NodeId PowerOf(Graph& graph, NodeId base, NodeId exponent) {
  constexpr double kMostMultiplied = 8;
  const double power = graph[exponent].op == Op::kConstant ? graph[exponent].real() : 0;
  const double size = std::abs(power);
  const auto signed_power = [&](NodeId id) {
    return power > 0 ? id : graph.Make(Op::kDivide, {graph.Float(1), id});
  };
  if (size == 0.5) {
    // Unlike a root, a power takes no notice of the sign of a zero or an infinity.
    const NodeId lowest = graph.Make(Op::kEqual, {base, graph.Float(-HUGE_VAL)});
    const NodeId root = graph.Make(Op::kAbs, {graph.Function("sqrt", base)});
    return signed_power(graph.Make(Op::kSelect, {lowest, graph.Float(HUGE_VAL), root}));
  }
  if (size >= 1 && size <= kMostMultiplied && size == std::trunc(size)) {
    // The reciprocal comes first, so that nothing overflows unless the power does.
    const NodeId factor = signed_power(base);
    NodeId product = factor;
    for (int i = 1; i < size; ++i) product = graph.Make(Op::kMultiply, {product, factor});
    return product;
  }
  return graph.Make(Op::kPower, {base, exponent});
}

// `make` gives the number's node, as a kind.
Meaning NumberMeaning(const Scalar& value, absl::FunctionRef<NodeId(Kind)> make) {
  Meaning meaning{.node = make(KindOf(value))};
  if (std::holds_alternative<uint64_t>(value)) meaning.large = make(Kind::kFloat);
  return meaning;
}

}  // namespace

absl::Status Translator::Translate(absl::Span<const PhraseId> phrases) {
  for (const PhraseId id : phrases) {
    ASSIGN_OR_RETURN(const Meaning meaning, Interpret(formula_[id]));
    meanings_[formula_[id].first] = meaning;
  }
  return absl::OkStatus();
}

absl::StatusOr<Meaning> Translator::Interpret(const Phrase& phrase) {
  switch (phrase.form) {
    case Form::kLiteral:
      return NumberMeaning(phrase.value, [&](Kind kind) {
        return graph_.Make({.kind = kind, .bits = ArgumentOf(phrase.value, kind)});
      });
    case Form::kName:
    case Form::kExtent:
    case Form::kKeyword:
      return Name(phrase);
    case Form::kOption:
      return MeaningOf(phrase.parts[0]);
    case Form::kSubscript:
      return Subscript(phrase);
    case Form::kCall:
      return Call(phrase);
    case Form::kOperator:
      return Operator(phrase);
    case Form::kDimension:
      break;
  }
  ASSIGN_OR_RETURN(const int id, scope_.Resolve(phrase));
  const PlannedTensor& tensor = scope_.tensor(id);
  const auto d = static_cast<int>(std::get<int64_t>(phrase.value));
  return Meaning{.node = graph_.Size(History::Fact::kSize, id, d, tensor.type.layout.shape()[d],
                                     tensor.variations[d] != Variation::kStatic)};
}

std::optional<int> Translator::AxisOf(const Phrase& phrase) const {
  if (phrase.form != Form::kName && !phrase.GivesExtent()) return std::nullopt;
  const std::string_view name =
      phrase.form == Form::kExtent ? formula_[phrase.parts[0]].word : phrase.word;
  const auto found = std::ranges::find_if(
      graph_.axes(), [&](const GraphAxis& axis) { return axis.label.name() == name; });
  if (found == graph_.axes().end()) return std::nullopt;
  return static_cast<int>(found - graph_.axes().begin());
}

Meaning Translator::Name(const Phrase& phrase) {
  if (const std::optional<int> axis = AxisOf(phrase)) {
    return {.node = graph_.Coordinate(*axis), .free = Only(*axis)};
  }
  if (const std::optional<int> input = scope_.FindNumber(phrase.word)) {
    return NumberMeaning(std::get<Scalar>(scope_.inputs()[*input].value), [&](Kind kind) {
      return graph_.Make({.op = Op::kScalar, .kind = kind, .index = *input});
    });
  }
  if (const auto id = scope_.FindTensor(phrase.word);
      id && scope_.tensor(*id).type.layout.rank() == 0) {
    const Dtype dtype = scope_.tensor(*id).type.dtype;
    return Stored(
        graph_.Make({.op = Op::kRead, .kind = KindOf(dtype), .dtype = dtype, .index = *id}), dtype,
        0);
  }
  return {.node = graph_.Float(Scope::FindConstant(phrase.word).value_or(0))};
}

absl::StatusOr<Meaning> Translator::Subscript(const Phrase& phrase) {
  ASSIGN_OR_RETURN(const int id, scope_.Resolve(phrase));
  const PlannedTensor& tensor = scope_.tensor(id);
  const Dtype dtype = tensor.type.dtype;
  Node read{.op = Op::kRead, .kind = KindOf(dtype), .dtype = dtype, .index = id};
  AxisSet free = 0;
  for (size_t d = 0; d < phrase.parts.size(); ++d) {
    const Phrase& index = formula_[phrase.parts[d]];
    if (index.form == Form::kExtent) {
      return scope_.Error(index,
                          "an extent may be written on the left or in a reduction, not in a read");
    }
    ASSIGN_OR_RETURN(NodeId node, Index(phrase.parts[d]));
    // A dynamic dimension that is 1 along with its axis is read like any other, by the same kernel.
    const std::optional<int> axis = AxisOf(index);
    if (axis && !Has(inline_axes_, *axis) && tensor.type.layout.shape()[d] == 1 &&
        (tensor.variations[d] == Variation::kStatic || graph_.axes()[*axis].extent != 1)) {
      node = graph_.Integer(0);
    }
    read.operands.push_back(node);
    free |= MeaningOf(phrase.parts[d]).free;
  }
  return Stored(graph_.Make(std::move(read)), dtype, free);
}

absl::StatusOr<Meaning> Translator::Operator(const Phrase& phrase) {
  const OperatorSymbol& symbol = *std::ranges::find(kOperators, phrase.word, &OperatorSymbol::text);
  const Op op = phrase.word == "-" && phrase.parts.size() == 1 ? Op::kNegate : symbol.op;
  if (op == Op::kPower) return Power(phrase);
  if (op == Op::kNot || (op >= Op::kAnd && op <= Op::kShiftRight)) return Logical(phrase, op);
  if (op >= Op::kLess && op <= Op::kNotEqual) {
    const int left = symbol.swapped ? 1 : 0;
    return Join(Compare(op, phrase.parts[left], phrase.parts[1 - left]), phrase.parts);
  }

  const Operands operands = Unify(phrase.parts, op == Op::kDivide ? Kind::kFloat : Kind::kInteger);
  Meaning meaning = Join(graph_.Make(op, operands), phrase.parts);
  if (const std::optional<NodeId> large = MeaningOf(phrase.parts[0]).large;
      large && op == Op::kNegate) {
    meaning.large = graph_.Make(op, {*large});
  }
  if (op != Op::kMultiply) return meaning;
  for (const PhraseId factor : phrase.parts) {
    if (const std::optional<NodeId> kept = MeaningOf(factor).kept) {
      meaning.kept = meaning.kept ? graph_.Make(Op::kAnd, {*meaning.kept, *kept}) : *kept;
    }
  }
  return meaning;
}

absl::StatusOr<Meaning> Translator::Logical(const Phrase& phrase, Op op) {
  const bool is_word = phrase.word == "and" || phrase.word == "or" || phrase.word == "not";
  for (const PhraseId part : phrase.parts) {
    RETURN_IF_ERROR((is_word ? Condition(part) : Integer(part)).status());
  }
  const Kind least = op >= Op::kShiftLeft ? Kind::kInteger : Kind::kBool;
  return Join(graph_.Make(op, Unify(phrase.parts, least)), phrase.parts);
}

Meaning Translator::Power(const Phrase& phrase) {
  const Operands operands = Unify(phrase.parts, Kind::kFloat);
  return Join(PowerOf(graph_, operands[0], operands[1]), phrase.parts);
}

NodeId Translator::Compare(Op op, PhraseId left, PhraseId right) {
  const auto is_float = [&](NodeId node) { return graph_[node].kind == Kind::kFloat; };
  // Only a test for equality takes a large number as 64 bits, which a hash may have.
  const bool wraps = (op == Op::kEqual || op == Op::kNotEqual) && !is_float(MeaningOf(left).node) &&
                     !is_float(MeaningOf(right).node);
  const auto side = [&](PhraseId id) {
    return graph_.Promote(ToConvert(id, wraps ? Kind::kInteger : Kind::kFloat), Kind::kInteger);
  };
  const NodeId a = side(left);
  const NodeId b = side(right);
  if (is_float(a) == is_float(b)) return graph_.Make(op, {a, b});
  if (!IsGivenNumber(graph_, is_float(a) ? a : b))
    converts_wide_integers_ |= MeaningOf(is_float(a) ? right : left).is_wide;
  return CompareExactly(graph_, op, a, b);
}

absl::StatusOr<NodeId> Translator::Integer(PhraseId id) {
  const NodeId node = MeaningOf(id).node;
  if (graph_[node].kind != Kind::kFloat) return graph_.Promote(node, Kind::kInteger);
  return scope_.Error(formula_[id], "this is a float, but must be an integer: use // or i64(...)");
}

absl::StatusOr<NodeId> Translator::Index(PhraseId id) {
  if (graph_[MeaningOf(id).node].kind != Kind::kBool) return Integer(id);
  return scope_.Error(formula_[id],
                      "a condition is no index: to leave elements out, use where; to index with "
                      "0 or 1, use i64(...)");
}

absl::StatusOr<NodeId> Translator::Condition(PhraseId id) {
  const NodeId node = MeaningOf(id).node;
  if (graph_[node].kind == Kind::kBool) return node;
  return scope_.Error(formula_[id], "this is a number, but must be a condition: compare it");
}

NodeId Translator::ToConvert(PhraseId id, Kind kind) const {
  const Meaning& meaning = MeaningOf(id);
  return kind == Kind::kFloat ? meaning.large.value_or(meaning.node) : meaning.node;
}

Dtype Translator::ResultType(PhraseId id) const {
  const Meaning& meaning = MeaningOf(id);
  if (meaning.exact) return *meaning.exact;
  const Kind kind = graph_[meaning.node].kind;
  if (kind != Kind::kFloat) return kind == Kind::kBool ? Dtype::kBool : Dtype::kI64;
  if ((meaning.floats & Bit(Dtype::kF64)) != 0) return Dtype::kF64;
  const uint32_t wide = meaning.floats & (Bit(Dtype::kF32) | Bit(Dtype::kF16) | Bit(Dtype::kBf16));
  return std::has_single_bit(wide) ? static_cast<Dtype>(std::countr_zero(wide)) : Dtype::kF32;
}

NodeId Translator::Promote(PhraseId id, Kind kind) {
  converts_wide_integers_ |= kind == Kind::kFloat && MeaningOf(id).is_wide;
  return graph_.Promote(ToConvert(id, kind), kind);
}

Operands Translator::Unify(absl::Span<const PhraseId> parts, Kind least) {
  Kind kind = least;
  for (const PhraseId part : parts) kind = std::max(kind, graph_[MeaningOf(part).node].kind);
  Operands operands;
  for (const PhraseId part : parts) operands.push_back(Promote(part, kind));
  return operands;
}

Meaning Translator::Join(NodeId node, absl::Span<const PhraseId> parts) const {
  Meaning meaning{.node = node};
  for (const PhraseId part : parts) {
    meaning.free |= MeaningOf(part).free;
    if (graph_[node].kind == Kind::kFloat) meaning.floats |= MeaningOf(part).floats;
    if (graph_[node].kind == Kind::kInteger) meaning.is_wide |= MeaningOf(part).is_wide;
  }
  return meaning;
}

Meaning Translator::Stored(NodeId node, Dtype dtype, AxisSet free) {
  return {.node = node,
          .free = free,
          .floats = KindOf(dtype) == Kind::kFloat ? Bit(dtype) : 0,
          .exact = dtype,
          .is_wide = IsWideInteger(dtype)};
}

}  // namespace tilepool
