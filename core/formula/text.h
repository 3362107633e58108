// A formula's text, and errors that point into it.

#ifndef CORE_FORMULA_TEXT_H_
#define CORE_FORMULA_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tilepool {

// One character of UTF-8. A malformed one is U+FFFD and one byte long.
struct Character {
  char32_t code;
  int bytes;
};

// `text` must not be empty.
Character FirstCharacter(std::string_view text);

bool IsSpace(char32_t code);  // Line ends are not.
bool IsLetter(char32_t code);

// Among the bytes from `begin` up to `end`.
int CountLineEnds(std::string_view text, size_t begin, size_t end);

// INVALID_ARGUMENT with the line and column of the byte `place`, the cause, and then that line with
// a caret under the place.
absl::Status ErrorAt(std::string_view text, size_t place, std::string_view cause);

}  // namespace tilepool

#endif  // CORE_FORMULA_TEXT_H_
