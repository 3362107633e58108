#include "client/cpp/formulas/subscripts.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tilepool::client::internal {
namespace {

// The axis of each label. An ASCII letter is its own, so that plans read well.
template <typename Label>
const std::string& AxisOf(Label label, std::map<Label, std::string>& axes) {
  const std::string text = absl::StrCat(label);
  const bool is_letter = text.size() == 1 && absl::ascii_isalpha(text[0]);
  return axes.try_emplace(label, is_letter ? text : absl::StrCat("a", axes.size())).first->second;
}

// The bytes of the character that UTF-8 `text` starts with.
size_t CharacterBytes(std::string_view text) {
  size_t bytes = 1;
  while (bytes < text.size() && (text[bytes] & 0xC0) == 0x80) ++bytes;
  return bytes;
}

absl::StatusOr<Term> ReadTerm(std::string_view text,
                              std::map<std::string_view, std::string>& axes) {
  Term term = {.text = absl::StrCat("'", text, "'")};
  while (!text.empty()) {
    if (!term.ellipsis && absl::ConsumePrefix(&text, "...")) {
      term.ellipsis = std::ssize(term.axes);
    } else if (absl::StrContains(".,->", text.front())) {
      return Refuse("the term ", term.text, " must be letters and at most one '...'");
    } else {
      term.axes.push_back(AxisOf(text.substr(0, CharacterBytes(text)), axes));
      text.remove_prefix(CharacterBytes(text));
    }
  }
  return term;
}

absl::StatusOr<Term> ReadTerm(const Sublist& sublist, std::map<int, std::string>& axes) {
  Term term = {.text = absl::StrCat("{", absl::StrJoin(sublist, ", "), "}")};
  for (const int label : sublist) {
    if (label == kEllipsis && !term.ellipsis) {
      term.ellipsis = std::ssize(term.axes);
    } else if (label < 0) {
      return Refuse("the sublist ", term.text, " must be numbers from 0 and at most one kEllipsis");
    } else {
      term.axes.push_back(AxisOf(label, axes));
    }
  }
  return term;
}

template <typename Label, typename Source>
absl::StatusOr<Subscripts> ReadTerms(const std::vector<Source>& operands,
                                     const std::optional<Source>& output) {
  Subscripts subscripts;
  std::map<Label, std::string> axes;
  for (const Source& operand : operands) {
    absl::StatusOr<Term> term = ReadTerm(operand, axes);
    if (!term.ok()) return term.status();
    subscripts.operands.push_back(*std::move(term));
  }
  if (output) {
    absl::StatusOr<Term> term = ReadTerm(*output, axes);
    if (!term.ok()) return term.status();
    subscripts.output = *std::move(term);
  }
  for (const auto& [label, axis] : axes) subscripts.labels.emplace_back(axis, absl::StrCat(label));
  return subscripts;
}

}  // namespace

std::string Subscripts::LabelOf(std::string_view axis) const {
  for (const auto& [labelled, label] : labels) {
    if (labelled == axis) return label;
  }
  return "a dimension of '...'";
}

absl::StatusOr<Subscripts> ReadLetters(std::string_view spec) {
  const std::string compact = absl::StrReplaceAll(spec, {{" ", ""}});
  const std::vector<std::string_view> sides = absl::StrSplit(compact, absl::MaxSplits("->", 1));
  const std::vector<std::string_view> operands = absl::StrSplit(sides[0], ',');
  // UTF-8 sorts as its characters do.
  return ReadTerms<std::string_view>(operands,
                                     sides.size() > 1 ? std::optional(sides[1]) : std::nullopt);
}

absl::StatusOr<Subscripts> ReadSublists(const std::vector<Sublist>& operands,
                                        const std::optional<Sublist>& output) {
  return ReadTerms<int>(operands, output);
}

}  // namespace tilepool::client::internal
