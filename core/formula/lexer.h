// Cuts a formula's text into tokens.

#ifndef CORE_FORMULA_LEXER_H_
#define CORE_FORMULA_LEXER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ir/inputs.h"

namespace tilepool {

struct Token {
  enum class Type : uint8_t {
    kName,
    kLiteral,
    kSymbol,  // An operator, a bracket, `and`, `or` or `not`.
    kEndOfStatement,
    kEndOfText,
  };

  Type type;
  std::string_view text;  // A part of the formula's.
  Scalar value;           // Of a literal.
};

// The last token is kEndOfText. Brackets are known to match, and to nest within the limit.
absl::StatusOr<std::vector<Token>> Tokenize(std::string_view text);

}  // namespace tilepool

#endif  // CORE_FORMULA_LEXER_H_
