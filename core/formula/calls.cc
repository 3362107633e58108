// The part of Translator that knows the language's functions.

#include <algorithm>
#include <array>
#include <utility>

#include "core/formula/translator.h"
#include "core/status.h"

namespace tilepool {
namespace {

using Form = Phrase::Form;

constexpr auto kReductions = std::to_array<std::string_view>(
    {"sum", "prod", "max", "min", "argmax", "argmin",  // In the order of Monoid.
     "mean", "logsumexp", "softmax", "any", "all"});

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
  if (DtypeNamed(name) || std::ranges::count(kReductions, name) > 0 ||
      std::ranges::count(kFunctions, name) > 0 ||
      std::ranges::count(kSpecials, name, &Signature::name) > 0) {
    return absl::OkStatus();
  }
  return scope.Error(call, "there is no function %s%s", name,
                     scope.FindTensor(name) ? ": a tensor's indices go in square brackets" : "");
}

absl::StatusOr<Meaning> Translator::Call(const Phrase& call) {
  RETURN_IF_ERROR(CheckFunctionExists(scope_, call));
  const std::string_view name = call.word;
  if (std::ranges::count(kReductions, name) > 0) return Reduction(call);

  const std::optional<Dtype> dtype = DtypeNamed(name);
  const auto* special = std::ranges::find(kSpecials, name, &Signature::name);
  if (!call.parts.empty() && formula_[call.parts.back()].form == Form::kKeyword) {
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
  if (call.parts.size() != 1) {
    return scope_.Error(call, "%s takes 1 argument, not %d", name, call.parts.size());
  }
  const PhraseId operand = call.parts[0];
  if (dtype) return Cast(operand, *dtype);
  const bool rounds = name == "floor" || name == "ceil" || name == "round";
  if (rounds && graph_[MeaningOf(operand).node].kind != Kind::kFloat) {
    Meaning whole = Join(Promote(operand, Kind::kInteger), call.parts);
    whole.large = MeaningOf(operand).large;
    return whole;
  }
  return Join(graph_.Function(name, Promote(operand, Kind::kFloat)), call.parts);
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

  Operands x = Unify(parts, Kind::kInteger);
  if (name == "abs") return Join(graph_.Make(Op::kAbs, x), parts);
  if (name == "minimum") return Join(graph_.Make(Op::kMinimum, x), parts);
  if (name == "relu") x.push_back(graph_.Make({.kind = graph_[x[0]].kind}));
  const NodeId raised = graph_.Make(Op::kMaximum, {x[0], x[1]});
  return Join(name == "clamp" ? graph_.Make(Op::kMinimum, {raised, x[2]}) : raised, parts);
}

absl::StatusOr<Meaning> Translator::Reduction(const Phrase& call) {
  const std::string_view name = call.word;
  const auto misuse = [&](const Phrase& at) {
    if (name == "max" || name == "min") {
      return scope_.Error(
          at, "%s takes an expression, then the axes to reduce; for two values, use %simum", name,
          name);
    }
    return scope_.Error(at,
                        "%s takes an expression, then distinct axes, and at most one where=", name);
  };
  if (call.parts.empty() || formula_[call.parts[0]].form == Form::kKeyword) return misuse(call);

  AxisSet over = 0;
  std::optional<NodeId> where;
  for (const PhraseId id : absl::MakeSpan(call.parts).subspan(1)) {
    const Phrase& part = formula_[id];
    if (const std::optional<int> axis = AxisOf(part); axis && !Has(over, *axis)) {
      over |= Only(*axis);
    } else if (part.form == Form::kKeyword && !part.GivesExtent() && !where) {
      ASSIGN_OR_RETURN(where, Condition(part.parts[0]));
    } else {
      return misuse(part);
    }
  }
  const Meaning term = MeaningOf(call.parts[0]);
  if (over == 0) return misuse(call);
  if (name.starts_with("arg") && !std::has_single_bit(over)) {
    return scope_.Error(call, "%s takes one axis", name);
  }
  if ((name == "max" || name == "min") && (over & ~term.free) != 0) {
    return scope_.Error(
        call, "%s is over axis %v, which its expression does not read; for two values, use %simum",
        name, graph_.axes()[Members(over & ~term.free)[0]].label, name);
  }

  NodeId kept = where ? *where : graph_.Condition(true);
  if (name == "sum" && term.kept) kept = graph_.Make(Op::kAnd, {kept, *term.kept});
  Meaning meaning = Join(Fold(name, call.parts[0], kept, over), call.parts);
  if (name == "softmax") {
    meaning.kept = where;
  } else {
    meaning.free &= ~over;
  }
  return meaning;
}

NodeId Translator::Fold(std::string_view name, PhraseId term, NodeId kept, AxisSet over) {
  if (name == "softmax" || name == "logsumexp") {
    return graph_.Make({.op = name == "softmax" ? Op::kSoftmax : Op::kLogSumExp,
                        .kind = Kind::kFloat,
                        .over = over,
                        .operands = {Promote(term, Kind::kFloat), kept}});
  }
  if (name == "any" || name == "all") {
    const NodeId truth = graph_.Promote(Cast(term, Dtype::kBool).node, Kind::kInteger);
    const NodeId extreme =
        graph_.Reduce(name == "any" ? Monoid::kMax : Monoid::kMin, truth, kept, over);
    return graph_.Make(Op::kLess, {graph_.Integer(0), extreme});
  }
  if (name == "mean") return Mean(term, kept, over);
  const auto monoid =
      static_cast<Monoid>(std::ranges::find(kReductions, name) - kReductions.begin());
  return graph_.Reduce(monoid, Promote(term, Kind::kInteger), kept, over);
}

NodeId Translator::Mean(PhraseId term, NodeId kept, AxisSet over) {
  NodeId count = graph_.Integer(1);
  if (graph_.IsTrue(kept)) {
    for (const int axis : Members(over))
      count = graph_.Make(Op::kMultiply, {count, graph_.ExtentOf(axis)});
  } else {
    count = graph_.Reduce(Monoid::kSum, count, kept, over);
  }
  // Integers are summed exactly, unless that sum could wrap.
  const NodeId real = Promote(term, Kind::kFloat);
  NodeId sum = graph_.Reduce(Monoid::kSum, Promote(term, Kind::kInteger), kept, over);
  if (graph_[sum].range == Range() || MeaningOf(term).large)
    sum = graph_.Reduce(Monoid::kSum, real, kept, over);
  return graph_.Make(Op::kDivide,
                     {graph_.Promote(sum, Kind::kFloat), graph_.Promote(count, Kind::kFloat)});
}

}  // namespace tilepool
