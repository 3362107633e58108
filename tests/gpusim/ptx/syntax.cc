#include "tests/gpusim/ptx/syntax.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "tests/gpusim/finding.h"

namespace gpusim {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsWordCharacter(char c) {
  return IsDigit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

// The length of the comment, string, word or sign that `text` starts with.
size_t TokenLength(std::string_view text) {
  const auto past = [&](std::string_view closer, size_t from) {
    const size_t at = text.find(closer, from);
    return at == std::string_view::npos ? text.size() : at + closer.size();
  };
  if (text.starts_with("//")) return past("\n", 2);
  if (text.starts_with("/*")) return past("*/", 2);
  if (text.starts_with('"')) return past("\"", 1);
  size_t length = 0;
  while (length < text.size()) {
    if (IsWordCharacter(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

template <typename Value, typename Form>
Value ParseDigits(std::string_view digits, Form form) {
  Value value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, form);
  if (error != std::errc() || end != digits.end()) Refuse("bad number %s", Quoted(digits).c_str());
  return value;
}

Number ParseNumber(std::string_view text) {
  if (text.ends_with('U')) text.remove_suffix(1);
  if (text.find('.') != std::string_view::npos) {
    return {std::bit_cast<uint64_t>(ParseDigits<double>(text, std::chars_format::general)), kF64};
  }
  if (text.size() < 2 || text[0] != '0') return {ParseDigits<uint64_t>(text, 10)};
  switch (text[1] | 32) {
    case 'f':
      return {ParseDigits<uint64_t>(text.substr(2), 16), kF32};
    case 'd':
      return {ParseDigits<uint64_t>(text.substr(2), 16), kF64};
    case 'x':
      return {ParseDigits<uint64_t>(text.substr(2), 16)};
    case 'b':
      return {ParseDigits<uint64_t>(text.substr(2), 2)};
    default:
      return {ParseDigits<uint64_t>(text, 8)};
  }
}

}  // namespace

std::string Quoted(std::string_view text) { return "'" + std::string(text) + "'"; }

std::vector<Token> Tokenize(std::string_view text) {
  std::vector<Token> tokens;
  int line = 1;
  while (!text.empty()) {
    if (static_cast<unsigned char>(text[0]) <= ' ') {
      line += static_cast<int>(text[0] == '\n');
      text.remove_prefix(1);
      continue;
    }
    const std::string_view token = text.substr(0, TokenLength(text));
    if (token.starts_with("//") || token.starts_with("/*")) {
      line += std::ranges::count(token, '\n');
    } else {
      tokens.push_back({token, line});
    }
    text.remove_prefix(token.size());
  }
  tokens.push_back({"", line});
  return tokens;
}

uint64_t Number::As(Type wanted) const {
  if (wanted == kPred) return bits != 0 ? 1 : 0;
  if (wanted == type || (wanted != kF32 && wanted != kF64)) return bits;
  if (type == kS64) return EncodeFloat(wanted, static_cast<int64_t>(bits));
  return EncodeFloat(wanted, DecodeFloat(type, bits));
}

std::string_view Cursor::Next() {
  if (Peek().empty()) Refuse("the text ends too soon");
  return token_++->text;
}

bool Cursor::Take(std::string_view text) {
  if (Peek() != text) return false;
  ++token_;
  return true;
}

void Cursor::Expect(std::string_view text) {
  if (!Take(text)) Refuse("expected %s, not %s", Quoted(text).c_str(), Quoted(Peek()).c_str());
}

void Cursor::SkipLine() {
  const int line = token_->line;
  while (!Peek().empty() && token_->line == line) ++token_;
}

void Cursor::SkipPast(std::string_view text) {
  while (!Take(text)) Next();
}

void Cursor::SkipBraces() {
  Expect("{");
  for (int depth = 1; depth > 0;) {
    const std::string_view text = Next();
    if (text == "{") ++depth;
    if (text == "}") --depth;
  }
}

Number Cursor::ReadNumber() {
  const bool negative = Take("-");
  Number number = ParseNumber(Next());
  if (negative && number.type == kS64) {
    number.bits = -number.bits;
  } else if (negative) {
    number.bits ^= uint64_t{1} << (Bits(number.type) - 1);
  }
  return number;
}

Type Cursor::ReadType() {
  const std::string_view text = Next();
  const std::optional<Type> type = TypeNamed(text.substr(1));
  if (!type) Refuse("unknown type %s", Quoted(text).c_str());
  return *type;
}

Declaration Cursor::ReadDeclaration() {
  Declaration declaration;
  if (Take(".align")) declaration.alignment = ReadNumber().bits;
  declaration.type = ReadType();
  declaration.bytes = Bytes(declaration.type);
  declaration.alignment = std::max(declaration.alignment, Bytes(declaration.type));
  while (Peek().starts_with('.')) {  // What a pointer parameter points to.
    if (Next().ends_with(".align")) ReadNumber();
  }
  declaration.name = Next();
  while (Take("[")) {
    declaration.bytes *= Peek() == "]" ? 0 : ReadNumber().bits;
    Expect("]");
  }
  if (!Take("=")) return declaration;
  const bool braces = Take("{");
  do {
    declaration.values.push_back(ReadNumber());
  } while (braces && Take(","));
  if (braces) Expect("}");
  declaration.bytes =
      std::max<int64_t>(declaration.bytes, declaration.values.size() * Bytes(declaration.type));
  return declaration;
}

Term Cursor::ReadTerm() {
  if (Peek() == "-" || (!Peek().empty() && IsDigit(Peek()[0]))) return {.number = ReadNumber()};
  const bool negated = Take("!");
  return {.name = Next(), .negated = negated};
}

void Cursor::ReadTerms(std::string_view closer, std::vector<Term>& terms) {
  if (Take(closer)) return;
  do {
    terms.push_back(ReadTerm());
  } while (Take(","));
  Expect(closer);
}

Argument Cursor::ReadArgument() {
  Argument argument;
  if (Peek() == "{" || Peek() == "(") {
    argument.form = Next() == "{" ? Argument::kVector : Argument::kList;
    ReadTerms(argument.form == Argument::kVector ? "}" : ")", argument.terms);
    return argument;
  }
  if (Take("[")) argument.form = Argument::kAddress;
  argument.terms.push_back(ReadTerm());
  if (Take("+") || Peek() == "-") argument.offset = ReadNumber().bits;
  if (argument.form == Argument::kAddress) {
    if (Take(",")) {
      Expect("{");
      ReadTerms("}", argument.terms);
    }
    Expect("]");
  } else if (Take("|")) {
    argument.form = Argument::kPair;
    argument.terms.push_back(ReadTerm());
  }
  return argument;
}

Statement Cursor::ReadStatement() {
  Statement statement;
  if (Take("@")) statement.guard = ReadTerm();
  statement.opcode = Next();
  if (Take(";")) return statement;
  do {
    statement.arguments.push_back(ReadArgument());
  } while (Take(","));
  Expect(";");
  return statement;
}

}  // namespace gpusim
