// Formula::Parse: precedence climbing over Python's grammar for expressions.

#include <array>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "core/formula/lexer.h"
#include "core/formula/syntax.h"
#include "core/formula/text.h"
#include "core/ir/limits.h"
#include "core/status.h"

namespace tilepool {
namespace {

using Form = Phrase::Form;
using Parts = absl::InlinedVector<PhraseId, 2>;

// How tightly an operator binds.
enum Binding : uint8_t {
  kNone,
  kOr,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
  kPower,
};

// Elsewhere, `at` and `descending` may be axes.
bool IsOption(std::string_view function, std::string_view keyword) {
  const bool sorts = function == "sort" || function == "argsort";
  return keyword == "where" || (sorts && (keyword == "at" || keyword == "descending"));
}

Binding InfixBinding(const Token& token) {
  static constexpr auto kOperators = std::to_array<std::pair<std::string_view, Binding>>({
      {"or", kOr},        {"and", kAnd},       {"<", kComparison},  {"<=", kComparison},
      {">", kComparison}, {">=", kComparison}, {"==", kComparison}, {"!=", kComparison},
      {"|", kBitOr},      {"^", kBitXor},      {"&", kBitAnd},      {"<<", kShift},
      {">>", kShift},     {"+", kSum},         {"-", kSum},         {"*", kProduct},
      {"/", kProduct},    {"//", kProduct},    {"%", kProduct},     {"**", kPower},
  });
  for (const auto& [symbol, binding] : kOperators) {
    if (token.text == symbol) return binding;
  }
  return kNone;
}

}  // namespace

// It recurses, but the lexer bounds brackets, and Nested bounds the rest.
class Parser {
 public:
  Parser(Formula& formula, std::vector<Token> tokens)
      : formula_(formula), tokens_(std::move(tokens)) {}

  absl::Status Run() {
    while (Peek().type != Token::Type::kEndOfText) {
      if (Peek().type == Token::Type::kEndOfStatement) {
        Take();
        continue;
      }
      if (formula_.lines_.size() == kMostStatements) {
        return Error(Peek(),
                     absl::StrFormat("the formula has more than %d statements", kMostStatements));
      }
      RETURN_IF_ERROR(Statement());
    }
    if (formula_.lines_.empty()) return Invalid("the formula is empty");
    return absl::OkStatus();
  }

 private:
  absl::Status Statement() {
    Line line{};
    const Token& name = Take();
    if (name.type != Token::Type::kName) return Error(name, "a statement starts with a name");
    line_number_ += CountLineEnds(*formula_.text_, counted_, PlaceOf(name));
    counted_ = PlaceOf(name);
    line.number = line_number_;
    if (definitions_.contains(name.text)) {
      return Error(name, absl::StrFormat("%s is already a definition, and cannot be assigned to",
                                         name.text));
    }
    const bool defines = Peek().text != "[";
    ASSIGN_OR_RETURN(line.target, defines ? Add(Form::kName, name) : Subscript(name));

    const Token* type = Accept(":") ? &Take() : nullptr;
    if (type != nullptr) {
      line.dtype = DtypeNamed(type->text);
      if (!line.dtype)
        return Error(
            *type, absl::StrFormat("expected a type, such as f32, but found %s", Describe(*type)));
    }
    if (defines && (Peek().text == "+=" || Peek().text == "-=")) {
      return Error(Peek(), absl::StrFormat("%s needs indices: for rank 0, write %s[()]",
                                           Peek().text, name.text));
    }
    line.subtracts = type == nullptr && Accept("-=");
    line.adds = line.subtracts || (type == nullptr && Accept("+="));
    if (!line.adds) RETURN_IF_ERROR(Expect("="));
    ASSIGN_OR_RETURN(line.value, Expression());
    if (Peek().type != Token::Type::kEndOfStatement && Peek().type != Token::Type::kEndOfText) {
      return Unexpected("an operator or the end of the statement");
    }

    if (defines) {
      if (type != nullptr) line.value = Add(Form::kCall, *type, {line.value});
      definitions_[name.text] = line.value;
    }
    line.mentions = std::exchange(mentions_, {});
    line.end = formula_.size();
    formula_.lines_.push_back(std::move(line));
    return absl::OkStatus();
  }

  // An expression whose operators all bind more tightly than `outer`.
  absl::StatusOr<PhraseId> Expression(Binding outer = kNone) {
    ASSIGN_OR_RETURN(PhraseId left, Prefixed(outer));
    std::optional<PhraseId> compared;  // The right side of a comparison that may chain.
    while (InfixBinding(Peek()) > outer) {
      const Token& symbol = Take();
      const Binding binding = InfixBinding(symbol);
      // `**` groups to the right, and its right side may have a sign.
      ASSIGN_OR_RETURN(const PhraseId right,
                       binding == kPower ? Nested(kSign) : Expression(binding));
      if (binding == kComparison && compared) {
        const PhraseId link = Add(Form::kOperator, symbol, {*compared, right});
        left = Add({.form = Form::kOperator,
                    .word = "and",
                    .parts = {left, link},
                    .place = PlaceOf(symbol)});
      } else {
        left = Add(Form::kOperator, symbol, {left, right});
      }
      compared = binding == kComparison ? std::optional(right) : std::nullopt;
    }
    return left;
  }

  // An expression that nests without a bracket.
  absl::StatusOr<PhraseId> Nested(Binding outer) {
    const absl::Cleanup leave = [&] { --depth_; };
    if (++depth_ > kMostNesting) {
      return Error(Peek(),
                   absl::StrFormat("the formula is nested more than %d deep", kMostNesting));
    }
    return Expression(outer);
  }

  absl::StatusOr<PhraseId> Prefixed(Binding outer) {
    const bool negates = Peek().text == "not" && outer <= kNot;
    if (!negates && Peek().text != "-" && Peek().text != "~") return Atom();
    const Token& symbol = Take();
    ASSIGN_OR_RETURN(const PhraseId operand, Nested(negates ? kNot : kSign));
    return Add(Form::kOperator, symbol, {operand});
  }

  absl::StatusOr<PhraseId> Atom() {
    if (Accept("(")) {
      ASSIGN_OR_RETURN(const PhraseId inner, Expression());
      RETURN_IF_ERROR(Expect(")"));
      return inner;
    }
    if (Peek().type == Token::Type::kLiteral) {
      const Token& literal = Take();
      return Add({.form = Form::kLiteral, .value = literal.value, .place = PlaceOf(literal)});
    }
    if (Peek().type != Token::Type::kName) return Unexpected("a value");
    const Token& name = Take();
    if (Peek().text == "(") return Call(name);
    const auto definition = definitions_.find(name.text);
    if (definition == definitions_.end()) {
      return Peek().text == "[" ? Subscript(name) : Add(Form::kName, name);
    }
    if (Peek().text == "[") {
      return Error(name, absl::StrFormat("%s is a definition, and takes no indices", name.text));
    }
    mentions_.push_back(
        {.name = name.text, .definition = definition->second, .place = PlaceOf(name)});
    return definition->second;
  }

  absl::StatusOr<PhraseId> Subscript(const Token& name) {
    Take();
    if (Peek().text == "]") {
      return Error(Peek(),
                   absl::StrFormat("expected indices: for rank 0, write %s[()]", name.text));
    }
    const bool tuple = AtTuple() && Accept("(");
    Parts indices;
    while (!Accept(tuple ? ")" : "]")) {
      ASSIGN_OR_RETURN(PhraseId index, Expression());
      if (Peek().text == ":") {
        const Token& colon = Take();
        ASSIGN_OR_RETURN(const PhraseId extent, Expression());
        index = Add(Form::kExtent, colon, {index, extent});
      }
      indices.push_back(index);
      if (Peek().text != (tuple ? ")" : "]")) RETURN_IF_ERROR(Expect(","));
    }
    if (tuple) RETURN_IF_ERROR(Expect("]"));
    return Add(Form::kSubscript, name, std::move(indices));
  }

  // Whether the next token opens a bracket that is empty or holds a comma of its own.
  [[nodiscard]] bool AtTuple() const {
    if (Peek().text != "(") return false;
    int open = 1;
    for (size_t ahead = 1; open > 0; ++ahead) {
      const std::string_view text = Peek(ahead).text;
      if (text == "(" || text == "[") ++open;
      if (text == ")" || text == "]") --open;
      if (text == "," && open == 1) return true;
    }
    return Peek(1).text == ")";
  }

  absl::StatusOr<PhraseId> Call(const Token& name) {
    Take();
    if (name.text == "size" && Peek().type == Token::Type::kName && Peek(1).text == ",") {
      return Dimension();
    }
    Parts arguments;
    bool had_keyword = false;
    while (!Accept(")")) {
      const Token& start = Peek();
      const bool keyword = start.type == Token::Type::kName && Peek(1).text == "=";
      if (had_keyword && !keyword) return Error(start, "arguments with names come last");
      had_keyword = keyword;
      if (keyword) next_ += 2;
      ASSIGN_OR_RETURN(const PhraseId argument, Expression());
      const Form form = IsOption(name.text, start.text) ? Form::kOption : Form::kKeyword;
      arguments.push_back(keyword ? Add(form, start, {argument}) : argument);
      if (Peek().text != ")") RETURN_IF_ERROR(Expect(","));
    }
    return Add(Form::kCall, name, std::move(arguments));
  }

  // The rest of `size(x, 0)`, in which x is a tensor and not a value.
  absl::StatusOr<PhraseId> Dimension() {
    const Token& tensor = Take();
    Take();
    const Token& start = Peek();
    ASSIGN_OR_RETURN(const PhraseId number, Expression());
    const Phrase& literal = formula_[number];
    if (literal.form != Form::kLiteral || !std::holds_alternative<int64_t>(literal.value)) {
      return Error(start, "size takes a dimension as a plain integer: 0, 1, ...");
    }
    Accept(",");
    RETURN_IF_ERROR(Expect(")"));
    return Add({.form = Form::kDimension,
                .word = tensor.text,
                .value = literal.value,
                .place = PlaceOf(tensor)});
  }

  PhraseId Add(Form form, const Token& word, Parts parts = {}) {
    return Add(
        {.form = form, .word = word.text, .parts = std::move(parts), .place = PlaceOf(word)});
  }

  PhraseId Add(Phrase phrase) {
    const PhraseId id = formula_.size();
    Parts firsts;
    for (const PhraseId part : phrase.parts) firsts.push_back(formula_[part].first);
    phrase.first =
        firsts_.try_emplace({phrase.form, phrase.word, phrase.value, std::move(firsts)}, id)
            .first->second;
    formula_.phrases_.push_back(std::move(phrase));
    return id;
  }

  [[nodiscard]] const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }

  const Token& Take() {
    const Token& token = Peek();
    ++next_;
    return token;
  }

  bool Accept(std::string_view symbol) {
    if (Peek().text != symbol) return false;
    Take();
    return true;
  }

  absl::Status Expect(std::string_view symbol) {
    return Accept(symbol) ? absl::OkStatus() : Unexpected(absl::StrFormat("'%s'", symbol));
  }

  static std::string Describe(const Token& token) {
    const bool ends =
        token.type == Token::Type::kEndOfStatement || token.type == Token::Type::kEndOfText;
    return ends ? "the end of the statement" : absl::StrFormat("'%s'", token.text);
  }

  [[nodiscard]] absl::Status Unexpected(std::string_view wanted) const {
    return Error(Peek(), absl::StrFormat("expected %s, but found %s", wanted, Describe(Peek())));
  }

  [[nodiscard]] size_t PlaceOf(const Token& token) const {
    return token.text.data() - formula_.text_->data();
  }

  [[nodiscard]] absl::Status Error(const Token& token, std::string_view cause) const {
    return formula_.ErrorAt(PlaceOf(token), cause);
  }

  Formula& formula_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  int line_number_ = 1;  // At the byte `counted_`.
  size_t counted_ = 0;
  absl::flat_hash_map<std::string_view, PhraseId> definitions_;
  absl::flat_hash_map<std::tuple<Form, std::string_view, Scalar, Parts>, PhraseId> firsts_;
  std::vector<Mention> mentions_;  // In the statement so far.
};

absl::StatusOr<Formula> Formula::Parse(std::string text) {
  if (text.size() > kMostTextBytes) {
    return Invalid("the formula has %d bytes, and the limit is %d MiB", text.size(),
                   kMostTextBytes >> 20);
  }
  Formula formula;
  formula.text_ = std::make_unique<const std::string>(std::move(text));
  ASSIGN_OR_RETURN(std::vector<Token> tokens, Tokenize(*formula.text_));
  RETURN_IF_ERROR(Parser(formula, std::move(tokens)).Run());
  formula.FindNamesInExtents();
  return formula;
}

}  // namespace tilepool
