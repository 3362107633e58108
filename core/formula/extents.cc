#include "core/formula/extents.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "core/formula/translator.h"
#include "core/ir/evaluate.h"
#include "core/ir/limits.h"
#include "core/status.h"

namespace tilepool {
namespace {

using Form = Phrase::Form;

// What the statement has said so far about one axis.
struct Evidence {
  std::string_view name;
  const Phrase* first_use;
  std::optional<int64_t> extent;
  std::string source;  // Of `extent`, for errors.
  bool is_inline = false;
  bool broadcasts = false;  // It indexes a dimension of 1.
  bool is_open = false;
};

class SpaceFinder {
 public:
  SpaceFinder(Scope& scope, absl::Span<const PhraseId> phrases)
      : scope_(scope), formula_(scope.formula()), phrases_(phrases) {}

  absl::StatusOr<StatementSpace> Run(int line, std::optional<PhraseId> written) {
    RETURN_IF_ERROR(FindAxes());
    RETURN_IF_ERROR(MarkDynamicSizes());
    for (const PhraseId id : phrases_) {
      if (formula_[id].GivesExtent()) RETURN_IF_ERROR(TakeInline(formula_[id]));
    }
    for (const PhraseId id : phrases_) {
      if (formula_[id].form != Form::kSubscript) continue;
      const bool is_written = written && formula_[*written].first == formula_[id].first;
      RETURN_IF_ERROR(TakeDimensions(formula_[id], !is_written));
    }

    StatementSpace space;
    for (Evidence& axis : axes_) {
      const Axis label{std::string(axis.name)};
      if (const auto stated = Find(scope_.space().extents, label); stated && !axis.is_inline) {
        RETURN_IF_ERROR(Bind(axis, *stated, "the space", *axis.first_use));
      }
      if (!axis.extent && !axis.broadcasts) return Unknown(axis);
      if (axis.is_inline) space.inline_axes |= Only(static_cast<int>(space.axes.size()));
      const int64_t extent = axis.extent.value_or(1);
      space.axes.push_back(
          {.label = label,
           .extent = extent,
           .variation = axis.is_open ? Variation::kOpen : scope_.VariationOf(label, line, extent)});
    }
    return space;
  }

 private:
  absl::Status FindAxes() {
    for (const PhraseId id : phrases_) {
      const Phrase& phrase = formula_[id];
      // Now, or x(i) would be reported as an axis with no extent.
      if (phrase.form == Form::kCall) RETURN_IF_ERROR(CheckFunctionExists(scope_, phrase));
      const bool is_keyword = phrase.form == Form::kKeyword;
      if (is_keyword && !scope_.IsAxis({.form = Form::kName, .word = phrase.word})) {
        return scope_.Error(phrase, "%s is a number, and cannot be an axis", phrase.word);
      }
      if ((!is_keyword && !scope_.IsAxis(phrase)) || Named(phrase.word) != nullptr) continue;
      if (axes_.size() == kMostAxes) {
        return scope_.Error(phrase, "this statement has more than %d axes", kMostAxes);
      }
      axes_.push_back({.name = phrase.word, .first_use = &phrase});
    }
    return absl::OkStatus();
  }

  // A dimension whose index uses an axis that is stated to be dynamic is dynamic too.
  absl::Status MarkDynamicSizes() {
    absl::flat_hash_set<PhraseId> dynamic;
    const auto is_dynamic = [&](PhraseId id) { return dynamic.contains(formula_[id].first); };
    for (const PhraseId id : phrases_) {
      const Phrase& phrase = formula_[id];
      if (phrase.form != Form::kSubscript && phrase.form != Form::kDimension) {
        if (scope_.IsAxis(phrase) ? scope_.IsStatedDynamic(phrase.word)
                                  : std::ranges::any_of(phrase.parts, is_dynamic)) {
          dynamic.insert(phrase.first);
        }
        continue;
      }
      ASSIGN_OR_RETURN(const int tensor, scope_.Resolve(phrase));
      scope_.Observe(tensor);
      for (size_t d = 0; d < phrase.parts.size(); ++d) {
        if (!is_dynamic(phrase.parts[d])) continue;
        scope_.tensors()[tensor].variations[d] = Variation::kOpen;
        scope_.tensors()[tensor].dynamic_strides = true;
      }
    }
    return absl::OkStatus();
  }

  absl::Status TakeInline(const Phrase& phrase) {
    const Phrase& name = phrase.form == Form::kExtent ? formula_[phrase.parts[0]] : phrase;
    if (phrase.form == Form::kExtent && !scope_.IsAxis(name)) {
      return scope_.Error(phrase, "only an axis can be given an extent, as in y[p:56]");
    }
    Evidence& axis = *Named(name.word);
    const PhraseId root = phrase.parts.back();
    ASSIGN_OR_RETURN(const std::vector<PhraseId> parts, formula_.Reach({root}));
    for (const PhraseId id : parts) RETURN_IF_ERROR(CheckPartOfExtent(formula_[id], axis));

    Graph graph({}, Dtype::kF64);
    Translator translator(scope_, graph, 0);
    RETURN_IF_ERROR(translator.Translate(parts));
    ASSIGN_OR_RETURN(const NodeId node, translator.Integer(root));
    const int64_t extent = EvaluateInteger(graph, node, scope_.inputs());
    if (extent < 0)
      return scope_.Error(phrase, "axis %s cannot have the extent %d", axis.name, extent);
    if (axis.is_inline && axis.extent != extent) {
      return scope_.Error(phrase, "axis %s is given two extents, %d and %d", axis.name,
                          axis.extent.value_or(0), extent);
    }
    axis.extent = extent;
    axis.is_inline = true;
    return absl::OkStatus();
  }

  absl::Status CheckPartOfExtent(const Phrase& part, Evidence& axis) {
    if (part.form == Form::kDimension) {
      ASSIGN_OR_RETURN(const int tensor, scope_.Resolve(part));
      const int64_t dimension = std::get<int64_t>(part.value);
      axis.is_open |= scope_.tensor(tensor).variations[dimension] == Variation::kOpen;
      return absl::OkStatus();
    }
    const bool is_name = part.form == Form::kName;
    if (is_name && scope_.FindNumber(part.word)) {
      axis.is_open = true;  // Changing a scalar compiles nothing.
    } else if (part.form == Form::kSubscript || part.GivesExtent() ||
               (is_name && (scope_.IsAxis(part) || scope_.FindTensor(part.word)))) {
      return scope_.Error(part,
                          "the extent of axis %s cannot use %s: it may use literals, numbers "
                          "passed as scalars, and the sizes of tensors",
                          axis.name, part.word);
    }
    return absl::OkStatus();
  }

  absl::Status TakeDimensions(const Phrase& subscript, bool may_broadcast) {
    ASSIGN_OR_RETURN(const int id, scope_.Resolve(subscript));
    const PlannedTensor& tensor = scope_.tensor(id);
    for (size_t d = 0; d < subscript.parts.size(); ++d) {
      const Phrase& index = formula_[subscript.parts[d]];
      Evidence* axis = scope_.IsAxis(index) ? Named(index.word) : nullptr;
      if (axis == nullptr || axis->is_inline) continue;
      axis->is_open |= tensor.variations[d] == Variation::kOpen;
      const int64_t size = tensor.type.layout.shape()[d];
      if (size == 1 && may_broadcast) {
        axis->broadcasts = true;
      } else if (axis->extent != size) {
        RETURN_IF_ERROR(
            Bind(*axis, size, absl::StrFormat("%s (dimension %d)", tensor.name, d), index));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Bind(Evidence& axis, int64_t extent, std::string source, const Phrase& at) {
    if (axis.extent && axis.extent != extent) {
      return scope_.Error(at, "axis %s is %d in %s but %d in %s", axis.name, *axis.extent,
                          axis.source, extent, source);
    }
    axis.extent = extent;
    axis.source = std::move(source);
    return absl::OkStatus();
  }

  [[nodiscard]] absl::Status Unknown(const Evidence& axis) const {
    if (scope_.FindTensor(axis.name)) {
      return scope_.Error(*axis.first_use, "the tensor %s needs indices here", axis.name);
    }
    return scope_.Error(*axis.first_use,
                        "%s is no input, and as an axis it has no extent: no tensor is indexed by "
                        "it alone, so give it one in the space or inline",
                        axis.name);
  }

  Evidence* Named(std::string_view name) {
    const auto found = std::ranges::find(axes_, name, &Evidence::name);
    return found == axes_.end() ? nullptr : &*found;
  }

  Scope& scope_;
  const Formula& formula_;
  absl::Span<const PhraseId> phrases_;
  std::vector<Evidence> axes_;
};

}  // namespace

absl::StatusOr<StatementSpace> FindSpace(Scope& scope, int line, absl::Span<const PhraseId> phrases,
                                         std::optional<PhraseId> written) {
  return SpaceFinder(scope, phrases).Run(line, written);
}

}  // namespace tilepool
