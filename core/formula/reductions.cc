// The part of Translator that knows the functions which take axes.

#include <algorithm>
#include <array>
#include <bit>

#include "core/formula/translator.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr auto kReductions = std::to_array<std::string_view>(
    {"sum", "prod", "max", "min", "argmax", "argmin",  // In the order of Monoid.
     "mean", "logsumexp", "softmax", "any", "all"});

bool Sorts(std::string_view function) { return function == "sort" || function == "argsort"; }

absl::Status Misuse(const Scope& scope, std::string_view name, const Phrase& at) {
  if (name == "max" || name == "min") {
    return scope.Error(
        at, "%s takes an expression, then the axes to reduce; for two values, use %simum", name,
        name);
  }
  if (name == "recurrence")
    return scope.Error(at, "recurrence is called as recurrence(a, b, axis)");
  if (Sorts(name)) {
    return scope.Error(
        at,
        "%s takes an expression, then an axis, and at most one each of at=, descending= and where=",
        name);
  }
  return scope.Error(at,
                     "%s takes an expression, then distinct axes, and at most one where=", name);
}

}  // namespace

bool TakesAxes(std::string_view function) {
  return std::ranges::count(kReductions, function) > 0 ||
         std::ranges::count(kScanNames, function) > 0 || Sorts(function);
}

struct Translator::Along {
  AxisSet over = 0;
  absl::flat_hash_map<std::string_view, PhraseId> options;
  NodeId kept = 0;
};

absl::StatusOr<Translator::Along> Translator::ReadAxes(const Phrase& call, size_t terms) {
  const std::string_view name = call.word;
  if (call.parts.size() < terms || formula_[call.parts[terms - 1]].IsNamed())
    return Misuse(scope_, name, call);
  Along along{.kept = graph_.Condition(true)};
  for (const PhraseId id : absl::MakeSpan(call.parts).subspan(terms)) {
    const Phrase& part = formula_[id];
    if (const std::optional<int> axis = AxisOf(part); axis && !Has(along.over, *axis)) {
      along.over |= Only(*axis);
    } else if (part.form != Phrase::Form::kOption ||
               !along.options.emplace(part.word, part.parts[0]).second) {
      return Misuse(scope_, name, part);
    }
  }
  if (along.over == 0) return Misuse(scope_, name, call);
  const bool takes_several = std::ranges::count(kReductions, name) > 0 && !name.starts_with("arg");
  if (!takes_several && !std::has_single_bit(along.over))
    return scope_.Error(call, "%s takes one axis", name);
  if (along.options.contains("where")) {
    ASSIGN_OR_RETURN(along.kept, Condition(along.options["where"]));
  }
  return along;
}

absl::StatusOr<Meaning> Translator::Scan(const Phrase& call) {
  const auto running =
      static_cast<Running>(std::ranges::find(kScanNames, call.word) - kScanNames.begin());
  const size_t count = running == Running::kRecurrence ? 2 : 1;
  ASSIGN_OR_RETURN(const Along along, ReadAxes(call, count));
  const Operands terms = Unify(absl::MakeSpan(call.parts).first(count),
                               running == Running::kLogSumExp ? Kind::kFloat : Kind::kInteger);
  Node scan{.op = Op::kScan,
            .kind = graph_[terms[0]].kind,
            .index = static_cast<int>(running),
            .over = along.over,
            .operands = {terms.back(), along.kept}};
  if (count == 2) scan.operands.push_back(terms[0]);
  return Join(graph_.Make(std::move(scan)), call.parts);
}

absl::StatusOr<Meaning> Translator::Sort(const Phrase& call) {
  ASSIGN_OR_RETURN(Along along, ReadAxes(call, 1));
  const int axis = std::countr_zero(along.over);
  NodeId rank = graph_.Coordinate(axis);
  AxisSet dropped = 0;
  if (along.options.contains("at")) {
    const PhraseId at = along.options["at"];
    ASSIGN_OR_RETURN(rank, Integer(at));
    if (Has(MeaningOf(at).free, axis)) {
      return scope_.Error(
          formula_[at],
          "at= cannot read %v, the axis that is sorted: give the ranks an axis of their own",
          graph_.axes()[axis].label);
    }
    dropped = along.over;
  }
  Direction direction = Direction::kAscending;
  if (along.options.contains("descending")) {
    const Phrase& given = formula_[along.options["descending"]];
    if (given.form != Phrase::Form::kLiteral || !std::holds_alternative<bool>(given.value))
      return scope_.Error(given, "descending= takes True or False");
    if (std::get<bool>(given.value)) direction = Direction::kDescending;
  }
  const NodeId term = Promote(call.parts[0], Kind::kInteger);
  const bool gives_values = call.word == "sort";
  Meaning meaning = Join(graph_.Make({.op = gives_values ? Op::kSort : Op::kArgSort,
                                      .kind = gives_values ? graph_[term].kind : Kind::kInteger,
                                      .index = static_cast<int>(direction),
                                      .over = along.over,
                                      .operands = {term, along.kept, rank}}),
                         call.parts);
  meaning.free &= ~dropped;
  return meaning;
}

absl::StatusOr<Meaning> Translator::Reduction(const Phrase& call) {
  const std::string_view name = call.word;
  if (Sorts(name)) return Sort(call);
  if (std::ranges::count(kScanNames, name) > 0) return Scan(call);
  ASSIGN_OR_RETURN(const Along along, ReadAxes(call, 1));
  const AxisSet over = along.over;
  const Meaning term = MeaningOf(call.parts[0]);
  if ((name == "max" || name == "min") && (over & ~term.free) != 0) {
    return scope_.Error(
        call, "%s is over axis %v, which its expression does not read; for two values, use %simum",
        name, graph_.axes()[Members(over & ~term.free)[0]].label, name);
  }

  NodeId kept = along.kept;
  if (name == "sum" && term.kept) kept = graph_.Make(Op::kAnd, {kept, *term.kept});
  Meaning meaning = Join(Fold(name, call.parts[0], kept, over), call.parts);
  if (name == "softmax") {
    if (along.options.contains("where")) meaning.kept = along.kept;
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
