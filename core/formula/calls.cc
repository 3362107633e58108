// The part of Translator that knows the language's functions.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "core/formula/translator.h"
#include "core/status.h"

namespace tilepool {
namespace {

using Form = Phrase::Form;

struct Signature {
  std::string_view name;
  size_t fewest;
  size_t most;
  std::string_view usage;
};

// The functions that are neither reductions, casts, nor in kFunctions.
constexpr auto kSpecials = std::to_array<Signature>({
    {"abs", 1, 1, "abs(x)"},
    {"relu", 1, 1, "relu(x)"},
    {"sign", 1, 1, "sign(x)"},
    {"popcount", 1, 1, "popcount(x)"},
    {"isnan", 1, 1, "isnan(x)"},
    {"isinf", 1, 1, "isinf(x)"},
    {"isfinite", 1, 1, "isfinite(x)"},
    {"minimum", 2, 2, "minimum(a, b)"},
    {"maximum", 2, 2, "maximum(a, b)"},
    {"clamp", 3, 3, "clamp(x, low, high)"},
    {"where", 3, 3, "where(condition, a, b), or where(condition, e) as the whole of a write"},
    {"pad", 1, 2, "pad(x[...]) or pad(x[...], fill)"},
    {"size", 1, 1, "size(axis) or size(tensor, dimension)"},
    {"random", 2, 2, "random(seed, position)"},
});

}  // namespace

absl::Status CheckFunctionExists(const Scope& scope, const Phrase& call) {
  const std::string_view name = call.word;
  if (DtypeNamed(name) || TakesAxes(name) || std::ranges::count(kFunctions, name) > 0 ||
      std::ranges::count(kSpecials, name, &Signature::name) > 0) {
    return absl::OkStatus();
  }
  return scope.Error(call, "there is no function %s%s", name,
                     scope.FindTensor(name) ? ": a tensor's indices go in square brackets" : "");
}

absl::StatusOr<Meaning> Translator::Call(const Phrase& call) {
  RETURN_IF_ERROR(CheckFunctionExists(scope_, call));
  const std::string_view name = call.word;
  if (TakesAxes(name)) return Reduction(call);

  const std::optional<Dtype> dtype = DtypeNamed(name);
  const auto* special = std::ranges::find(kSpecials, name, &Signature::name);
  if (!call.parts.empty() && formula_[call.parts.back()].IsNamed()) {
    return scope_.Error(formula_[call.parts.back()], "%s takes no argument by name", name);
  }
  if (special != kSpecials.end()) {
    if (call.parts.size() < special->fewest || call.parts.size() > special->most ||
        (name == "pad" && formula_[call.parts[0]].form != Form::kSubscript) ||
        (name == "size" && !AxisOf(formula_[call.parts[0]]))) {
      return scope_.Error(call, "%s is called as %s", name, special->usage);
    }
    return Special(call);
  }
  const bool takes_two = std::ranges::count(std::span(kFunctions).last(kFunctionsOfTwo), name) > 0;
  if (call.parts.size() != (takes_two ? 2 : 1)) {
    return scope_.Error(call, "%s takes %s, not %d", name, takes_two ? "2 arguments" : "1 argument",
                        call.parts.size());
  }
  const PhraseId operand = call.parts[0];
  if (dtype) return Cast(operand, *dtype);
  const bool rounds = name == "floor" || name == "ceil" || name == "round" || name == "trunc";
  if (rounds && graph_[MeaningOf(operand).node].kind != Kind::kFloat) {
    Meaning whole = Join(Promote(operand, Kind::kInteger), call.parts);
    whole.large = MeaningOf(operand).large;
    return whole;
  }
  return Join(graph_.Function(name, Unify(call.parts, Kind::kFloat)), call.parts);
}

Meaning Translator::Cast(PhraseId id, Dtype dtype) {
  const Meaning operand = MeaningOf(id);
  // Converting again would saturate an infinity, or change a NaN's bits.
  if (operand.exact == dtype) return operand;
  const Kind kind = KindOf(dtype);
  const NodeId node = kind == Kind::kFloat ? Promote(id, kind) : operand.node;
  Meaning meaning = Stored(graph_.Cast(node, dtype), dtype, operand.free);
  meaning.is_wide = kind == Kind::kInteger && operand.is_wide;
  return meaning;
}

absl::StatusOr<Meaning> Translator::Special(const Phrase& call) {
  const std::string_view name = call.word;
  const absl::Span<const PhraseId> parts = call.parts;
  if (name == "size")
    return Meaning{.node = graph_.ExtentOf(AxisOf(formula_[parts[0]]).value_or(0))};
  if (name == "where") {
    ASSIGN_OR_RETURN(const NodeId condition, Condition(parts[0]));
    const Operands sides = Unify(parts.subspan(1), Kind::kBool);
    Meaning chosen = Join(graph_.Make(Op::kSelect, {condition, sides[0], sides[1]}), parts);
    if (graph_[chosen.node].kind == Kind::kInteger &&
        (MeaningOf(parts[1]).large || MeaningOf(parts[2]).large)) {
      const auto real = [&](PhraseId id) {
        return graph_.Promote(ToConvert(id, Kind::kFloat), Kind::kFloat);
      };
      chosen.large = graph_.Make(Op::kSelect, {condition, real(parts[1]), real(parts[2])});
    }
    return chosen;
  }
  if (name == "pad") {
    Node read = graph_[MeaningOf(parts[0]).node];
    const Dtype dtype = read.dtype;
    // A constant 0 stands for bits of 0, which is what 0 converts to in every type.
    const NodeId fill =
        parts.size() == 2 ? Cast(parts[1], dtype).node : graph_.Make({.kind = read.kind});
    read.op = Op::kPad;
    read.operands.push_back(fill);
    const NodeId padded = graph_.Make(std::move(read));
    Meaning meaning = MeaningOf(parts[0]);
    meaning.node = padded;
    meaning.free = Join(padded, parts).free;
    return meaning;
  }
  if (name == "random") {
    ASSIGN_OR_RETURN(const NodeId seed, Integer(parts[0]));
    ASSIGN_OR_RETURN(const NodeId position, Integer(parts[1]));
    return Join(graph_.Make(Op::kRandom, {seed, position}), parts);
  }

  if (name.starts_with("is")) return Classify(call);
  if (name == "popcount") {
    ASSIGN_OR_RETURN(const NodeId bits, Integer(parts[0]));
    return Join(graph_.Make(Op::kPopCount, {bits}), parts);
  }
  Operands x = Unify(parts, Kind::kInteger);
  if (name == "sign") {
    const auto number = [&](int value) {
      return graph_.Promote(graph_.Integer(value), graph_[x[0]].kind);
    };
    // What is neither above nor below 0 is a zero or a NaN.
    const NodeId rest = graph_.Make(Op::kSelect, {graph_.Make(Op::kLess, {x[0], number(0)}),
                                                  number(-1), graph_.Make(Op::kAbs, x)});
    return Join(
        graph_.Make(Op::kSelect, {graph_.Make(Op::kLess, {number(0), x[0]}), number(1), rest}),
        parts);
  }
  if (name == "abs") return Join(graph_.Make(Op::kAbs, x), parts);
  if (name == "minimum") return Join(graph_.Make(Op::kMinimum, x), parts);
  if (name == "relu") x.push_back(graph_.Make({.kind = graph_[x[0]].kind}));
  const NodeId raised = graph_.Make(Op::kMaximum, {x[0], x[1]});
  return Join(name == "clamp" ? graph_.Make(Op::kMinimum, {raised, x[2]}) : raised, parts);
}

Meaning Translator::Classify(const Phrase& call) {
  const NodeId x = Promote(call.parts[0], Kind::kInteger);
  if (graph_[x].kind != Kind::kFloat)
    return Join(graph_.Condition(call.word == "isfinite"), call.parts);
  if (call.word == "isnan") return Join(graph_.Make(Op::kNotEqual, {x, x}), call.parts);
  const Op op = call.word == "isinf" ? Op::kEqual : Op::kLess;
  return Join(graph_.Make(op, {graph_.Make(Op::kAbs, {x}), graph_.Float(HUGE_VAL)}), call.parts);
}

}  // namespace tilepool
