#include "core/formula/check.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/formula/extents.h"
#include "core/formula/scope.h"
#include "core/formula/staleness.h"
#include "core/formula/translator.h"
#include "core/ir/analysis/collisions.h"
#include "core/ir/limits.h"
#include "core/status.h"

namespace tilepool {
namespace {

using Form = Phrase::Form;

// Makes `y[g[i]] = maximum(y[g[i]], e)` an update, so that writes which collide all count.
void FindExtreme(Graph& graph, Assignment& write, Dtype dtype) {
  NodeId value = write.value;
  if (graph[value].op == Op::kCast && graph[value].dtype == dtype) value = graph[value].operands[0];
  const Op op = graph[value].op;
  if ((op != Op::kMaximum && op != Op::kMinimum) || !MayCollide(graph, write)) return;
  std::vector<NodeId> others = graph.Flatten(value, op);
  const auto is_old = [&](NodeId id) {
    while (graph[id].op == Op::kToInteger || graph[id].op == Op::kToFloat)
      id = graph[id].operands[0];
    const Node& read = graph[id];
    return read.IsRead() && read.index == write.tensor &&
           std::equal(write.indices.begin(), write.indices.end(), read.operands.begin());
  };
  if (std::erase_if(others, is_old) == 0 || others.empty()) return;
  value = others.front();
  for (const NodeId other : others | std::views::drop(1)) value = graph.Make(op, {value, other});
  // Only a float that is written into integers needs its cast.
  write.value = graph[value].kind > graph[write.value].kind ? graph.Cast(value, dtype) : value;
  write.update = op;
}

class Checker {
 public:
  explicit Checker(Scope& scope) : scope_(scope), formula_(scope.formula()), staleness_(formula_) {}

  absl::StatusOr<ProgramIr> Run(absl::Span<const std::string> outputs,
                                absl::FunctionRef<absl::Status()> still_wanted) {
    RETURN_IF_ERROR(scope_.DeclareInputs());
    RETURN_IF_ERROR(CheckStatedExtents());
    for (const Line& line : formula_.lines()) {
      RETURN_IF_ERROR(still_wanted());
      RETURN_IF_ERROR(CheckLine(line));
    }

    absl::flat_hash_set<std::string_view> asked;
    for (const std::string& name : outputs) {
      if (!asked.insert(name).second) return Invalid("the outputs name %s twice", name);
      RETURN_IF_ERROR(AddOutput(name));
    }
    if (outputs.empty()) RETURN_IF_ERROR(AddOutput(formula_[formula_.lines().back().target].word));
    RETURN_IF_ERROR(CheckStatedNames());
    checked_.tensors = std::move(scope_.tensors());
    return std::move(checked_);
  }

 private:
  absl::Status CheckLine(const Line& line) {
    for (const Mention& mention : line.mentions) RETURN_IF_ERROR(CheckFresh(mention));
    const Phrase& target = formula_[line.target];
    const bool exists = scope_.FindTensor(target.word) || scope_.FindNumber(target.word);
    if (target.form == Form::kName) {
      if (exists) {
        return scope_.Error(
            target, "%s is an input or an earlier result: to write into it, give it indices",
            target.word);
      }
      definitions_[target.word] = &line;
      return absl::OkStatus();
    }
    if (exists && line.dtype)
      return scope_.Error(target, "%s exists already, and keeps its type", target.word);
    if (!exists && line.adds)
      return scope_.Error(target, "there is no tensor %s to add into", target.word);
    RETURN_IF_ERROR(AddStatement(line, exists));
    if (exists) staleness_.NoteWrite(line);
    return absl::OkStatus();
  }

  [[nodiscard]] absl::Status CheckFresh(const Mention& mention) const {
    const std::string_view spoiler = staleness_.SpoilerOf(mention.definition);
    if (spoiler.empty()) return absl::OkStatus();
    return formula_.ErrorAt(
        mention.place,
        absl::StrFormat("the definition %s reads %s, which was written after it; "
                        "to keep its value, give it indices, which makes it a tensor",
                        mention.name, spoiler));
  }

  absl::Status AddOutput(std::string_view name) {
    if (const auto definition = definitions_.find(name); definition != definitions_.end()) {
      const Line& line = *definition->second;
      RETURN_IF_ERROR(CheckFresh(
          {.name = name, .definition = line.value, .place = formula_[line.target].place}));
      RETURN_IF_ERROR(AddStatement(line, false));
    }
    const std::optional<int> tensor = scope_.FindTensor(name);
    if (!tensor) return Invalid("the outputs name %s, which is no tensor of this formula", name);
    checked_.outputs.push_back(*tensor);
    return absl::OkStatus();
  }

  absl::Status AddStatement(const Line& line, bool writes) {
    const Phrase& target = formula_[line.target];
    const Phrase& right = formula_[line.value];
    const bool masked = writes && right.form == Form::kCall && right.word == "where" &&
                        right.parts.size() == 2 && !formula_[right.parts[1]].IsNamed();
    const PhraseId value = masked ? right.parts[1] : line.value;

    std::vector<PhraseId> roots = {value};
    if (masked) roots.push_back(right.parts[0]);
    roots.insert(roots.end(), target.parts.begin(), target.parts.end());
    ASSIGN_OR_RETURN(const std::vector<PhraseId> phrases, formula_.Reach(roots));
    phrase_count_ += phrases.size();
    if (std::cmp_greater(phrase_count_, formula_.size() + kMostRepeatedOperations)) {
      return scope_.Error(target,
                          "up to here, putting definitions in place adds more than %d operations",
                          kMostRepeatedOperations);
    }

    // A tensor that is written gives extents too, and comes first in errors about them.
    std::vector<PhraseId> evidence = phrases;
    if (writes) evidence.insert(evidence.begin(), line.target);
    const auto number = static_cast<int>(&line - formula_.lines().data());
    ASSIGN_OR_RETURN(
        StatementSpace space,
        FindSpace(scope_, number, evidence, writes ? std::optional(line.target) : std::nullopt));
    for (const GraphAxis& axis : space.axes) axis_names_.insert(axis.label.name());

    const std::optional<Dtype> stored = writes ? TypeRead(target) : line.dtype;
    const bool in_f64 = stored == Dtype::kF64 || NeedsF64(phrases, space);
    Statement statement{.graph = Graph(std::move(space.axes), in_f64 ? Dtype::kF64 : Dtype::kF32),
                        .position = number,
                        .origin = {.lines = formula_.LineNumbersOf(phrases)}};
    statement.origin.Absorb({.lines = {line.number}});
    Translator translator(scope_, statement.graph, space.inline_axes);
    RETURN_IF_ERROR(translator.Translate(phrases));

    Assignment& assignment = statement.assignment;
    const Dtype dtype = stored.value_or(translator.ResultType(value));
    assignment.value = translator.ToConvert(value, KindOf(dtype));
    if (line.adds) assignment.update = Op::kAdd;
    if (line.subtracts) {
      assignment.value = statement.graph.Make(
          Op::kNegate, {statement.graph.Promote(assignment.value, Kind::kInteger)});
    }
    ASSIGN_OR_RETURN(assignment.wanted, masked ? translator.Condition(right.parts[0])
                                               : statement.graph.Condition(true));
    RETURN_IF_ERROR(TakeIndices(target, writes, translator, assignment));
    for (const PhraseId root : roots)
      RETURN_IF_ERROR(CheckBound(root, target, translator, statement));
    RETURN_IF_ERROR(writes ? Write(target, statement) : Create(target, dtype, statement));
    checked_.statements.push_back(std::move(statement));
    return absl::OkStatus();
  }

  // The type of the tensor that `phrase` reads, if it reads one.
  [[nodiscard]] std::optional<Dtype> TypeRead(const Phrase& phrase) const {
    if (phrase.form != Form::kSubscript && (phrase.form != Form::kName || scope_.IsAxis(phrase)))
      return std::nullopt;
    const std::optional<int> tensor = scope_.FindTensor(phrase.word);
    return tensor ? std::optional(scope_.tensor(*tensor).type.dtype) : std::nullopt;
  }

  // Whether the phrases read or cast to f64, or read no floats and make some from wide integers.
  [[nodiscard]] bool NeedsF64(absl::Span<const PhraseId> phrases,
                              const StatementSpace& space) const {
    bool reads_floats = false;
    bool reads_wide_integers = false;
    for (const PhraseId id : phrases) {
      const Phrase& phrase = formula_[id];
      const Dtype dtype = TypeRead(phrase).value_or(Dtype::kBool);
      if (dtype == Dtype::kF64 || (phrase.form == Form::kCall && phrase.word == "f64")) return true;
      reads_floats |= KindOf(dtype) == Kind::kFloat;
      reads_wide_integers |= IsWideInteger(dtype);
    }
    if (reads_floats || !reads_wide_integers) return false;
    // A mistake is reported by the translation that follows this trial.
    Graph graph(space.axes, Dtype::kF64);
    Translator trial(scope_, graph, space.inline_axes);
    return trial.Translate(phrases).ok() && trial.converts_wide_integers();
  }

  absl::Status TakeIndices(const Phrase& target, bool writes, Translator& translator,
                           Assignment& assignment) {
    AxisSet taken = 0;
    for (const PhraseId id : target.parts) {
      const std::optional<int> axis = translator.AxisOf(formula_[id]);
      if (!writes && (!axis || Has(taken, *axis))) {
        return scope_.Error(
            formula_[id], "%s is a new tensor, so its indices must be distinct axes", target.word);
      }
      ASSIGN_OR_RETURN(const NodeId index, translator.Index(id));
      assignment.indices.push_back(index);
      for (const int fresh : Members(translator.MeaningOf(id).free & ~taken))
        assignment.axes.push_back(fresh);
      taken |= translator.MeaningOf(id).free;
    }
    return absl::OkStatus();
  }

  [[nodiscard]] absl::Status CheckBound(PhraseId id, const Phrase& target,
                                        const Translator& translator,
                                        const Statement& statement) const {
    AxisSet loose = translator.MeaningOf(id).free;
    for (const int axis : statement.assignment.axes) loose &= ~Only(axis);
    if (loose == 0) return absl::OkStatus();
    const Axis& axis = statement.graph.axes()[Members(loose)[0]].label;
    return scope_.Error(target,
                        "axis %v is neither on the left of %s nor reduced: nothing sums implicitly",
                        axis, target.word);
  }

  absl::Status Write(const Phrase& target, Statement& statement) {
    ASSIGN_OR_RETURN(statement.assignment.tensor, scope_.Resolve(target));
    PlannedTensor& tensor = scope_.tensors()[statement.assignment.tensor];
    const Dtype dtype = tensor.type.dtype;
    if (statement.graph[statement.assignment.value].kind == Kind::kFloat &&
        KindOf(dtype) != Kind::kFloat) {
      return scope_.Error(target, "%s is %v, and the value is a float: cast it with %v(...)",
                          target.word, dtype, dtype);
    }
    if (tensor.type.layout.MayOverlapItself() ||
        (tensor.input && scope_.inputs()[*tensor.input].read_only)) {
      return scope_.Error(target, "%s is read-only: %s", target.word,
                          tensor.type.layout.MayOverlapItself()
                              ? "it is a view that overlaps itself"
                              : "it was put so, or is a view of a tensor that is read-only");
    }
    tensor.written = true;
    if (!statement.assignment.update) FindExtreme(statement.graph, statement.assignment, dtype);
    return absl::OkStatus();
  }

  absl::Status Create(const Phrase& target, Dtype dtype, Statement& statement) {
    if (statement.assignment.axes.size() > kMostDimensions) {
      return scope_.Error(target, "%s has more than %d dimensions", target.word, kMostDimensions);
    }
    ASSIGN_OR_RETURN(PlannedTensor tensor, TensorOver(statement.graph, statement.assignment.axes,
                                                      std::string(target.word), dtype));
    statement.assignment.tensor = scope_.Declare(std::move(tensor));
    statement.assignment.creates = true;
    return absl::OkStatus();
  }

  [[nodiscard]] absl::Status CheckStatedExtents() const {
    absl::flat_hash_set<std::string_view> seen;
    for (const auto& [axis, extent] : scope_.space().extents) {
      if (extent < 0)
        return Invalid("the space gives axis %v the negative extent %d", axis, extent);
      if (!seen.insert(axis.name()).second) return Invalid("the space names axis %v twice", axis);
    }
    return absl::OkStatus();
  }

  [[nodiscard]] absl::Status CheckStatedNames() const {
    std::vector<Axis> names = scope_.space().dynamic.value_or(std::vector<Axis>());
    for (const AxisSize& extent : scope_.space().extents) names.push_back(extent.axis);
    for (const Axis& axis : names) {
      if (!axis_names_.contains(axis.name())) {
        return Invalid("the space names %v, which is no axis of the formula", axis);
      }
    }
    return absl::OkStatus();
  }

  Scope& scope_;
  const Formula& formula_;
  Staleness staleness_;
  absl::flat_hash_map<std::string_view, const Line*> definitions_;
  absl::flat_hash_set<std::string> axis_names_;
  size_t phrase_count_ = 0;
  ProgramIr checked_;
};

}  // namespace

absl::StatusOr<ProgramIr> Check(const Formula& formula, absl::Span<const Input> inputs,
                                const StatedSpace& space, absl::Span<const std::string> outputs,
                                History& history, absl::FunctionRef<absl::Status()> still_wanted) {
  Scope scope(formula, inputs, space, history);
  return Checker(scope).Run(outputs, still_wanted);
}

}  // namespace tilepool
