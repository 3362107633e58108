#include "core/formula/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/formula/text.h"
#include "core/ir/limits.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Longer ones first.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=", "+", "-", "*", "/",
     "%",  "&",  "|",  "^",  "~",  "<",  ">",  "=",  ",",  ":",  "(", ")", "[", "]"});

// Python's, apart from those that the language uses.
constexpr auto kKeywords = std::to_array<std::string_view>(
    {"None",   "as",     "assert", "async", "await",  "break",   "class",    "continue",
     "def",    "del",    "elif",   "else",  "except", "finally", "for",      "from",
     "global", "if",     "import", "in",    "is",     "lambda",  "nonlocal", "pass",
     "raise",  "return", "try",    "while", "with",   "yield"});

int BaseOf(std::string_view number) {
  if (number.size() < 2 || number[0] != '0') return 10;
  const char mark = absl::ascii_tolower(number[1]);
  if (mark == 'x') return 16;
  if (mark == 'o') return 8;
  return mark == 'b' ? 2 : 10;
}

// As in Python, an underscore stands between digits.
bool UnderscoresAreValid(std::string_view number, int base) {
  const auto is_digit = base == 10 ? absl::ascii_isdigit : absl::ascii_isalnum;
  for (size_t i = 1; i < number.size(); ++i) {
    if (number[i] != '_') continue;
    if (i + 1 == number.size() || !is_digit(number[i - 1]) || !is_digit(number[i + 1]))
      return false;
  }
  return true;
}

absl::StatusOr<Scalar> ValueOf(std::string_view number) {
  const int base = BaseOf(number);
  std::string digits(number.substr(base == 10 ? 0 : 2));
  std::erase(digits, '_');
  if (!UnderscoresAreValid(number, base)) return Invalid("this is not a number");
  if (base == 10 && digits.find_first_of(".eE") != std::string::npos) {
    double value = 0;
    if (!absl::SimpleAtod(digits, &value)) return Invalid("this is not a number");
    return value;
  }
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  if (error == std::errc::result_out_of_range) return Invalid("an integer must fit 64 bits");
  if (error != std::errc() || stop != end) return Invalid("this is not a number");
  if (base == 10 && digits[0] == '0' && value != 0)
    return Invalid("an integer cannot start with 0");
  return std::in_range<int64_t>(value) ? Scalar(static_cast<int64_t>(value)) : Scalar(value);
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text), rest_(text) {}

  absl::StatusOr<std::vector<Token>> Run() && {
    while (!rest_.empty()) RETURN_IF_ERROR(Next());
    if (!open_.empty()) return ErrorAt(text_, open_.back(), "this bracket is never closed");
    Take(Token::Type::kEndOfText, 0);
    return std::move(tokens_);
  }

 private:
  absl::Status Next() {
    const auto [code, bytes] = FirstCharacter(rest_);
    if (IsLetter(code)) return Word();
    if (IsDigit(0) || (code == '.' && IsDigit(1))) return Number();
    if (IsSpace(code)) {
      rest_.remove_prefix(bytes);
    } else if (code == '#') {
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    } else if (rest_.starts_with("\\\r\n")) {
      rest_.remove_prefix(3);
    } else if (rest_.starts_with("\\\n") || rest_.starts_with("\\\r")) {
      rest_.remove_prefix(2);
    } else if (open_.empty() && (code == '\n' || code == '\r' || code == ';')) {
      Take(Token::Type::kEndOfStatement, 1);
    } else if (code == '\n' || code == '\r') {
      rest_.remove_prefix(1);
    } else {
      return Symbol(code);
    }
    return absl::OkStatus();
  }

  absl::Status Word() {
    size_t length = 0;
    while (length < rest_.size()) {
      const auto [code, bytes] = FirstCharacter(rest_.substr(length));
      if (!IsLetter(code) && !IsDigit(length)) break;
      length += bytes;
    }
    const std::string_view word = rest_.substr(0, length);
    if (std::ranges::count(kKeywords, word) > 0) {
      return Error(
          absl::StrFormat("%s is a keyword of Python, and not part of the language", word));
    }
    if (word == "True" || word == "False") {
      Take(Token::Type::kLiteral, length, word == "True");
    } else {
      const bool is_operator = word == "and" || word == "or" || word == "not";
      Take(is_operator ? Token::Type::kSymbol : Token::Type::kName, length);
    }
    return absl::OkStatus();
  }

  absl::Status Number() {
    size_t length = 1;
    for (; length < rest_.size(); ++length) {
      const char c = rest_[length];
      const bool signs_exponent = (c == '+' || c == '-') && BaseOf(rest_) == 10 &&
                                  absl::ascii_tolower(rest_[length - 1]) == 'e';
      if (!absl::ascii_isalnum(c) && c != '_' && c != '.' && !signs_exponent) break;
    }
    const absl::StatusOr<Scalar> value = ValueOf(rest_.substr(0, length));
    if (!value.ok()) return Error(value.status().message());
    Take(Token::Type::kLiteral, length, *value);
    return absl::OkStatus();
  }

  absl::Status Symbol(char32_t code) {
    const auto* symbol =
        std::ranges::find_if(kSymbols, [&](std::string_view s) { return rest_.starts_with(s); });
    if (symbol == kSymbols.end()) {
      const std::string name = code > ' ' && code < 0x7F
                                   ? std::string(1, static_cast<char>(code))
                                   : absl::StrFormat("U+%04X", static_cast<uint32_t>(code));
      return Error(absl::StrFormat("the character %s cannot stand here", name));
    }
    if (code == '(' || code == '[') {
      if (open_.size() == kMostNesting) {
        return Error(absl::StrFormat("the formula is nested more than %d deep", kMostNesting));
      }
      open_.push_back(place());
    } else if (code == ')' || code == ']') {
      if (open_.empty() || text_[open_.back()] != (code == ')' ? '(' : '[')) {
        return Error("this bracket closes no bracket of its kind");
      }
      open_.pop_back();
    }
    Take(Token::Type::kSymbol, symbol->size());
    return absl::OkStatus();
  }

  void Take(Token::Type type, size_t length, Scalar value = false) {
    tokens_.push_back({.type = type, .text = rest_.substr(0, length), .value = value});
    rest_.remove_prefix(length);
  }

  [[nodiscard]] bool IsDigit(size_t ahead) const {
    return ahead < rest_.size() && absl::ascii_isdigit(rest_[ahead]);
  }
  [[nodiscard]] size_t place() const { return text_.size() - rest_.size(); }
  [[nodiscard]] absl::Status Error(std::string_view cause) const {
    return ErrorAt(text_, place(), cause);
  }

  std::string_view text_;
  std::string_view rest_;
  std::vector<size_t> open_;  // The places of the brackets that are open.
  std::vector<Token> tokens_;
};

}  // namespace

absl::StatusOr<std::vector<Token>> Tokenize(std::string_view text) { return Lexer(text).Run(); }

}  // namespace tilepool
