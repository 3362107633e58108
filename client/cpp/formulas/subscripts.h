// Einsum's two ways to label dimensions, a string and sublists, as axes of a formula.

#ifndef CLIENT_CPP_FORMULAS_SUBSCRIPTS_H_
#define CLIENT_CPP_FORMULAS_SUBSCRIPTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/formulas/formula.h"
#include "client/cpp/operations.h"

namespace tilepool::client::internal {

// The axes of an operand or of the output.
struct Term {
  std::string text;  // For errors.
  Names axes;
  std::optional<ptrdiff_t> ellipsis;  // How many axes come before it.
};

struct Subscripts {
  std::vector<Term> operands;
  std::optional<Term> output;  // If it is stated.
  // Each axis with the user's label for it, in the order of the labels.
  std::vector<std::pair<std::string, std::string>> labels;

  // For errors. An axis that has no label is an ellipsis's.
  [[nodiscard]] std::string LabelOf(std::string_view axis) const;
};

// `spec` is UTF-8. As in opt_einsum, any character is a letter unless it is part of the syntax.
absl::StatusOr<Subscripts> ReadLetters(std::string_view spec);

absl::StatusOr<Subscripts> ReadSublists(const std::vector<Sublist>& operands,
                                        const std::optional<Sublist>& output);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_FORMULAS_SUBSCRIPTS_H_
