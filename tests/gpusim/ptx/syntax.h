// PTX's tokens, declarations and statements. All of them point into the module's text.

#ifndef TESTS_GPUSIM_PTX_SYNTAX_H_
#define TESTS_GPUSIM_PTX_SYNTAX_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/gpusim/ptx/types.h"

namespace gpusim {

struct Token {
  std::string_view text;
  int line;
};

// The last token is empty.
std::vector<Token> Tokenize(std::string_view text);

struct Number {
  uint64_t bits = 0;
  Type type = kS64;  // Or kF32, or kF64.

  uint64_t As(Type wanted) const;
};

// A name or, if that is empty, a number.
struct Term {
  std::string_view name;
  Number number;
  bool negated = false;
};

struct Argument {
  // a, a|b, {a, b}, [a + offset, {b, c}] and (a, b).
  enum Form : uint8_t { kScalar, kPair, kVector, kAddress, kList };

  Form form = kScalar;
  std::vector<Term> terms;
  int64_t offset = 0;
};

struct Statement {
  Term guard;
  std::string_view opcode;  // With its modifiers.
  std::vector<Argument> arguments;
};

// What follows a state space, as in `.align 4 .b8 table[24] = {...}`.
struct Declaration {
  std::string_view name;
  Type type = kB8;
  int alignment = 1;
  int64_t bytes = 0;  // Zero for `name[]`.
  std::vector<Number> values;
};

// Reads tokens, and refuses what is malformed.
class Cursor {
 public:
  explicit Cursor(const Token* token) : token_(token) {}

  const Token* position() const { return token_; }
  std::string_view Peek() const { return token_->text; }
  std::string_view Next();
  bool Take(std::string_view text);
  void Expect(std::string_view text);
  void SkipLine();
  void SkipPast(std::string_view text);
  void SkipBraces();

  Number ReadNumber();
  Type ReadType();
  Declaration ReadDeclaration();
  Statement ReadStatement();

 private:
  Term ReadTerm();
  void ReadTerms(std::string_view closer, std::vector<Term>& terms);
  Argument ReadArgument();

  const Token* token_;
};

// For messages.
std::string Quoted(std::string_view text);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_SYNTAX_H_
