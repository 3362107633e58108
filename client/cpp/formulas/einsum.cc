#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/formulas/subscripts.h"
#include "client/cpp/operations.h"

namespace tilepool::client {
namespace {

using internal::Names;
using internal::Refuse;
using internal::Term;

// The term's axes, with `batch` in place of its ellipsis.
Names AxesOf(const Term& term, std::span<const std::string> batch) {
  Names axes = term.axes;
  if (term.ellipsis) axes.insert(axes.begin() + *term.ellipsis, batch.begin(), batch.end());
  return axes;
}

// The operands' axes, once their ranks have said what the ellipses stand for.
struct Indices {
  Names batch;  // The axes of the ellipses.
  std::vector<Names> operands;
  std::map<std::string, int> uses;
};

absl::StatusOr<Indices> FindIndices(const std::vector<Term>& terms,
                                    const std::vector<Value>& values) {
  if (terms.size() != values.size()) {
    return Refuse("it takes ", terms.size(), " operands, not ", values.size());
  }
  if (values.empty()) return Refuse("it needs an operand");
  std::vector<size_t> hidden;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    const Shape& shape = internal::ShapeOf(values[i]);
    if (term.ellipsis ? shape.size() < term.axes.size() : shape.size() != term.axes.size()) {
      return Refuse("the term ", term.text, " does not fit the shape ", internal::ToString(shape));
    }
    hidden.push_back(shape.size() - term.axes.size());
  }
  Indices indices = {.batch = internal::Numbered("b", std::ranges::max(hidden))};
  for (size_t i = 0; i < terms.size(); ++i) {
    indices.operands.push_back(AxesOf(terms[i], std::span(indices.batch).last(hidden[i])));
    for (const std::string& axis : indices.operands.back()) ++indices.uses[axis];
  }
  return indices;
}

// An extent of 1 broadcasts between operands, but not along one operand's diagonal.
absl::Status CheckExtents(const internal::Subscripts& subscripts, const Indices& indices,
                          const std::vector<Value>& values) {
  std::map<std::string, int64_t> shared;
  for (size_t i = 0; i < values.size(); ++i) {
    std::map<std::string, int64_t> own;
    const Shape& shape = internal::ShapeOf(values[i]);
    for (size_t j = 0; j < shape.size(); ++j) {
      const std::string& axis = indices.operands[i][j];
      int64_t known = own.emplace(axis, shape[j]).first->second;
      if (known == shape[j] && known != 1) known = shared.emplace(axis, known).first->second;
      if (known != shape[j]) {
        return Refuse(subscripts.LabelOf(axis), " is both ", known, " and ", shape[j]);
      }
    }
  }
  return absl::OkStatus();
}

Names ImplicitOutput(const internal::Subscripts& subscripts, const Indices& indices) {
  Names axes = indices.batch;
  for (const auto& [axis, label] : subscripts.labels) {
    if (indices.uses.at(axis) == 1) axes.push_back(axis);
  }
  return axes;
}

absl::StatusOr<Names> StatedOutput(const Term& term, const internal::Subscripts& subscripts,
                                   const Indices& indices) {
  if (!term.ellipsis && !indices.batch.empty()) {
    return Refuse("the output needs '...' for the extra dimensions");
  }
  for (const std::string& axis : term.axes) {
    const std::string label = subscripts.LabelOf(axis);
    if (absl::c_count(term.axes, axis) > 1) return Refuse("the output repeats ", label);
    if (!indices.uses.contains(axis)) return Refuse("the output's ", label, " is in no operand");
  }
  return AxesOf(term, indices.batch);
}

// The operands are named x0, x1 and so on.
absl::StatusOr<std::string> Write(const internal::Subscripts& subscripts,
                                  const std::vector<Value>& values) {
  const absl::StatusOr<Indices> indices = FindIndices(subscripts.operands, values);
  if (!indices.ok()) return indices.status();
  if (absl::Status status = CheckExtents(subscripts, *indices, values); !status.ok()) return status;
  const absl::StatusOr<Names> kept = subscripts.output
                                         ? StatedOutput(*subscripts.output, subscripts, *indices)
                                         : ImplicitOutput(subscripts, *indices);
  if (!kept.ok()) return kept.status();

  Names reads = internal::Numbered("x", values.size());
  for (size_t i = 0; i < reads.size(); ++i) {
    reads[i] = internal::Element(reads[i], indices->operands[i]);
  }
  Names summed;
  for (const auto& [axis, uses] : indices->uses) {
    if (!absl::c_linear_search(*kept, axis)) summed.push_back(axis);
  }
  std::string value = absl::StrJoin(reads, " * ");
  if (!summed.empty()) value = absl::StrCat("sum(", value, ", ", absl::StrJoin(summed, ", "), ")");
  return absl::StrCat(internal::Element("out", *kept), internal::Annotation(values), " = ", value);
}

absl::StatusOr<Value> Contract(const Pool& pool, std::string_view name,
                               const absl::StatusOr<internal::Subscripts>& subscripts,
                               const std::vector<Value>& operands, const CallOptions& options) {
  const absl::StatusOr<std::string> formula =
      subscripts.ok() ? Write(*subscripts, operands) : subscripts.status();
  if (!formula.ok()) return Refuse(name, ": ", formula.status().message());
  Inputs inputs;
  for (const Value& operand : operands) {
    inputs.emplace_back(absl::StrCat("x", inputs.size()), internal::AsInput(operand));
  }
  return internal::Evaluate(pool, *formula, inputs, options);
}

}  // namespace

absl::StatusOr<Value> Einsum(const Pool& pool, std::string_view spec,
                             const std::vector<Value>& operands, const CallOptions& options) {
  return Contract(pool, absl::StrCat("einsum '", spec, "'"), internal::ReadLetters(spec), operands,
                  options);
}

absl::StatusOr<Value> EinsumOfSublists(const Pool& pool,
                                       const std::vector<std::pair<Value, Sublist>>& operands,
                                       const std::optional<Sublist>& output,
                                       const CallOptions& options) {
  std::vector<Value> values;
  std::vector<Sublist> sublists;
  for (const auto& [value, sublist] : operands) {
    values.push_back(value);
    sublists.push_back(sublist);
  }
  return Contract(pool, "einsum", internal::ReadSublists(sublists, output), values, options);
}

}  // namespace tilepool::client
