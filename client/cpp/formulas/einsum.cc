#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client {
namespace {

using internal::Names;
using internal::Refuse;

constexpr std::string_view kEllipsis = "...";

// One operand's subscripts, or the output's.
struct Term {
  Names letters;
  std::optional<ptrdiff_t> ellipsis;  // How many letters come before it.
};

absl::StatusOr<Term> Parse(std::string_view text) {
  Term term;
  for (std::string_view rest = text; !rest.empty();) {
    if (absl::ascii_isalpha(rest.front())) {
      term.letters.emplace_back(1, rest.front());
      rest.remove_prefix(1);
    } else if (rest.starts_with(kEllipsis) && !term.ellipsis) {
      term.ellipsis = std::ssize(term.letters);
      rest.remove_prefix(kEllipsis.size());
    } else {
      return Refuse("the term '", text, "' must be letters and at most one '...'");
    }
  }
  return term;
}

// The term's axes, with `batch` in place of its ellipsis.
Names AxesOf(const Term& term, std::span<const std::string> batch) {
  Names axes = term.letters;
  if (term.ellipsis) axes.insert(axes.begin() + *term.ellipsis, batch.begin(), batch.end());
  return axes;
}

struct Subscripts {
  Names batch;  // The axes that the ellipses stand for.
  std::vector<Names> operands;
  std::map<std::string, int> uses;
};

absl::StatusOr<Subscripts> ParseOperands(std::string_view text, const std::vector<Value>& values) {
  const std::vector<std::string_view> texts = absl::StrSplit(text, ',');
  if (texts.size() != values.size()) {
    return Refuse("it takes ", texts.size(), " operands, not ", values.size());
  }
  std::vector<Term> terms;
  std::vector<size_t> hidden;
  for (size_t i = 0; i < texts.size(); ++i) {
    const absl::StatusOr<Term> term = Parse(texts[i]);
    if (!term.ok()) return term.status();
    const Shape& shape = internal::ShapeOf(values[i]);
    if (term->ellipsis ? shape.size() < term->letters.size()
                       : shape.size() != term->letters.size()) {
      return Refuse("the term '", texts[i], "' does not fit the shape ", internal::ToString(shape));
    }
    terms.push_back(*term);
    hidden.push_back(shape.size() - term->letters.size());
  }
  Subscripts subscripts = {.batch = internal::Numbered("b", std::ranges::max(hidden))};
  for (size_t i = 0; i < terms.size(); ++i) {
    subscripts.operands.push_back(AxesOf(terms[i], std::span(subscripts.batch).last(hidden[i])));
    for (const std::string& axis : subscripts.operands.back()) ++subscripts.uses[axis];
  }
  return subscripts;
}

// An extent of 1 broadcasts between operands, but not along one operand's diagonal.
absl::Status CheckExtents(const Subscripts& subscripts, const std::vector<Value>& values) {
  std::map<std::string, int64_t> shared;
  for (size_t i = 0; i < values.size(); ++i) {
    std::map<std::string, int64_t> own;
    const Shape& shape = internal::ShapeOf(values[i]);
    for (size_t j = 0; j < shape.size(); ++j) {
      const std::string& axis = subscripts.operands[i][j];
      int64_t known = own.emplace(axis, shape[j]).first->second;
      if (known == shape[j] && known != 1) known = shared.emplace(axis, known).first->second;
      if (known != shape[j]) {
        return Refuse(axis.size() == 1 ? axis : "a dimension of '...'", " is both ", known, " and ",
                      shape[j]);
      }
    }
  }
  return absl::OkStatus();
}

Names ImplicitOutput(const Subscripts& subscripts) {
  Names axes = subscripts.batch;
  for (const auto& [axis, uses] : subscripts.uses) {
    if (uses == 1 && axis.size() == 1) axes.push_back(axis);
  }
  return axes;
}

absl::StatusOr<Names> ParseOutput(std::string_view text, const Subscripts& subscripts) {
  const absl::StatusOr<Term> term = Parse(text);
  if (!term.ok()) return term.status();
  if (!term->ellipsis && !subscripts.batch.empty()) {
    return Refuse("the output needs '...' for the extra dimensions");
  }
  for (const std::string& axis : term->letters) {
    if (absl::c_count(term->letters, axis) > 1) return Refuse("the output repeats ", axis);
    if (!subscripts.uses.contains(axis)) return Refuse("the output's ", axis, " is in no operand");
  }
  return AxesOf(*term, subscripts.batch);
}

// The operands are named x0, x1 and so on.
absl::StatusOr<std::string> Write(std::string_view spec, const std::vector<Value>& values) {
  const std::string compact = absl::StrReplaceAll(spec, {{" ", ""}});
  const std::vector<std::string_view> sides = absl::StrSplit(compact, absl::MaxSplits("->", 1));
  const absl::StatusOr<Subscripts> subscripts = ParseOperands(sides[0], values);
  if (!subscripts.ok()) return subscripts.status();
  if (absl::Status status = CheckExtents(*subscripts, values); !status.ok()) return status;
  const absl::StatusOr<Names> kept =
      sides.size() == 1 ? ImplicitOutput(*subscripts) : ParseOutput(sides[1], *subscripts);
  if (!kept.ok()) return kept.status();

  Names reads = internal::Numbered("x", values.size());
  for (size_t i = 0; i < reads.size(); ++i) {
    reads[i] = internal::Element(reads[i], subscripts->operands[i]);
  }
  Names summed;
  for (const auto& [axis, uses] : subscripts->uses) {
    if (!absl::c_linear_search(*kept, axis)) summed.push_back(axis);
  }
  std::string value = absl::StrJoin(reads, " * ");
  if (!summed.empty()) value = absl::StrCat("sum(", value, ", ", absl::StrJoin(summed, ", "), ")");
  return absl::StrCat(internal::Element("out", *kept), internal::Annotation(values), " = ", value);
}

}  // namespace

absl::StatusOr<Value> Einsum(const Pool& pool, std::string_view spec,
                             const std::vector<Value>& operands, const CallOptions& options) {
  const absl::StatusOr<std::string> formula = Write(spec, operands);
  if (!formula.ok()) return Refuse("einsum '", spec, "': ", formula.status().message());
  Inputs inputs;
  for (const Value& operand : operands) {
    inputs.emplace_back(absl::StrCat("x", inputs.size()), internal::AsInput(operand));
  }
  return internal::Evaluate(pool, *formula, inputs, options);
}

}  // namespace tilepool::client
