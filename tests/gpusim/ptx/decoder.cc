#include "tests/gpusim/ptx/decoder.h"

#include <algorithm>
#include <charconv>

#include "tests/gpusim/finding.h"

namespace gpusim {

Decoder::Decoder(const Statement& statement, Target target, Symbols& symbols,
                 Instruction& instruction)
    : statement_(statement), target_(target), symbols_(symbols), instruction_(instruction) {
  const std::string_view opcode = statement.opcode;
  name_ = opcode.substr(0, opcode.find('.'));
  for (size_t dot = name_.size(); dot < opcode.size();) {
    const size_t end = std::min(opcode.find('.', dot + 1), opcode.size());
    modifiers_.push_back(opcode.substr(dot + 1, end - dot - 1));
    dot = end;
  }
  instruction.opcode = opcode;
  if (!statement.guard.name.empty()) instruction.guard = Readable(statement.guard, kPred, kExact);
}

void Decoder::Require(bool condition) const {
  if (!condition) Refuse("unknown instruction form %s", Quoted(statement_.opcode).c_str());
}

void Decoder::RequireArchitecture(int architecture) const {
  if (target_.architecture >= architecture) return;
  Refuse("%s needs sm_%d, and the target is sm_%d", Quoted(statement_.opcode).c_str(), architecture,
         target_.architecture);
}

void Decoder::RequireOnly(int architecture) const {
  if (target_.architecture == architecture && target_.specific) return;
  Refuse("%s needs the target sm_%da", Quoted(statement_.opcode).c_str(), architecture);
}

void Decoder::Finish() const { Require(modifiers_.empty() && !more()); }

bool Decoder::Take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::TakeAny(Names modifiers) {
  for (size_t i = 0; i < modifiers.size(); ++i) {
    if (Take(modifiers.begin()[i])) return i;
  }
  return -1;
}

int Decoder::ExpectAny(Names modifiers) {
  const int which = TakeAny(modifiers);
  Require(which >= 0);
  return which;
}

Type Decoder::TakeType() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = TypeNamed(modifier)) {
      Take(modifier);
      return *type;
    }
  }
  Refuse("unknown instruction form %s", Quoted(statement_.opcode).c_str());
}

Type Decoder::TakeType(std::initializer_list<Type> allowed) {
  const Type type = TakeType();
  Require(std::ranges::find(allowed, type) != allowed.end());
  return type;
}

Space Decoder::TakeSpace() {
  if (TakeAny({"global", "const"}) >= 0) return Space::kGlobal;
  if (TakeAny({"shared", "shared::cta", "shared::cluster"}) >= 0) return Space::kShared;
  if (TakeAny({"param", "param::entry", "param::func"}) >= 0) return Space::kParameter;
  return Take("local") ? Space::kLocal : Space::kGeneric;
}

bool Decoder::TakeRounding() {
  const int which = TakeAny({"rn", "rm", "rp", "rz"});
  if (which >= 0) instruction_.rounding = static_cast<Rounding>(which);
  return which >= 0;
}

void Decoder::TakeScope() { TakeAny({"cta", "cluster", "gpu", "sys"}); }

std::array<int, 3> Decoder::TakeShape() {
  for (const std::string_view modifier : modifiers_) {
    std::array<int, 3> shape = {};
    const char* at = modifier.begin();
    for (int i = 0; i < 3 && at != modifier.end() && *at == "mnk"[i]; ++i) {
      at = std::from_chars(at + 1, modifier.end(), shape[i]).ptr;
    }
    if (at == modifier.end() && Take(modifier)) return shape;
  }
  Refuse("%s has no shape", Quoted(statement_.opcode).c_str());
}

const Argument& Decoder::Peek() const {
  if (!more()) Refuse("%s has too few operands", Quoted(statement_.opcode).c_str());
  return statement_.arguments[next_];
}

const Variable* Decoder::PeekVariable() const {
  return Peek().terms.empty() ? nullptr : symbols_.FindVariable(Peek().terms[0].name);
}

bool Decoder::PeekIsPredicate() {
  const std::vector<Term>& terms = Peek().terms;
  return !terms.empty() && !terms[0].name.empty() && symbols_.Register(terms[0].name).bits == 1;
}

const Argument& Decoder::Next(Argument::Form form) {
  Require(Peek().form == form);
  return statement_.arguments[next_++];
}

const Argument& Decoder::NextVector(int count) {
  const Argument& argument =
      Next(Peek().form == Argument::kScalar ? Argument::kScalar : Argument::kVector);
  Require(std::ssize(argument.terms) == count && argument.offset == 0);
  return argument;
}

Operand Decoder::Checked(Operand operand, Type type, Width width) const {
  if (operand.bits == Bits(type) || (width == kOrWider && operand.bits > Bits(type)))
    return operand;
  Refuse("%s has a register of %d bits where it takes %d", Quoted(statement_.opcode).c_str(),
         operand.bits, Bits(type));
}

Operand Decoder::Writable(const Term& term, Type type, Width width) {
  Require(!term.name.empty() && !term.negated);
  if (term.name == "_") return {.bits = static_cast<uint8_t>(Bits(type))};
  return Checked(symbols_.Register(term.name), type, width);
}

Operand Decoder::Readable(const Term& term, Type type, Width width, int64_t offset) {
  if (term.name.empty()) return symbols_.Constant(term.number.As(type) + offset, Bits(type));
  if (const Variable* variable = symbols_.FindVariable(term.name)) {
    return symbols_.AddressOf(*variable, offset, Bits(type));
  }
  Require(offset == 0 && (type == kPred || !term.negated));
  Operand operand = Checked(symbols_.Register(term.name), type, width);
  operand.negated = term.negated;
  return operand;
}

void Decoder::Result(Type type, Width width) { Results(type, 1, width); }

void Decoder::ResultPair(Type first) {
  if (Peek().form != Argument::kPair) {
    Result(first);
    Absent();
    return;
  }
  const Argument& argument = Next(Argument::kPair);
  instruction_.operands.push_back(Writable(argument.terms[0], first, kExact));
  instruction_.operands.push_back(Writable(argument.terms[1], kPred, kExact));
}

void Decoder::Source(Type type, Width width) {
  const Argument& argument = Next(Argument::kScalar);
  instruction_.operands.push_back(Readable(argument.terms[0], type, width, argument.offset));
}

void Decoder::Operands(Type result, std::initializer_list<Type> sources) {
  Result(result);
  for (const Type source : sources) {
    Source(source);
    Require(!instruction_.operands.back().negated);
  }
}

void Decoder::Results(Type type, int count, Width width) {
  for (const Term& term : NextVector(count).terms) {
    instruction_.operands.push_back(Writable(term, type, width));
  }
}

void Decoder::Sources(Type type, int count, Width width) {
  for (const Term& term : NextVector(count).terms) {
    instruction_.operands.push_back(Readable(term, type, width));
  }
}

void Decoder::Address(int coordinates) {
  const bool in_register =
      !PeekVariable() && !Peek().terms.empty() && !Peek().terms[0].name.empty();
  const Argument& argument = Next(Argument::kAddress);
  Require(std::ssize(argument.terms) == 1 + coordinates);
  instruction_.operands.push_back(Readable(argument.terms[0], in_register ? kB32 : kB64, kOrWider));
  instruction_.offsets.at(addresses_++) = argument.offset;
  for (int i = 1; i <= coordinates; ++i) {
    instruction_.operands.push_back(Readable(argument.terms[i], kS32, kExact));
  }
}

void Decoder::Members() {
  instruction_.members = Readable(Next(Argument::kScalar).terms[0], kB32, kExact);
  instruction_.flow = Flow::kConverge;
}

void Decoder::Skip(Type type) { Readable(Next(Argument::kScalar).terms[0], type, kExact); }

void Decoder::Zeros(int count) {
  for (const Term& term : NextVector(count).terms)
    Require(term.name.empty() && term.number.bits == 0);
}

int64_t Decoder::Immediate() {
  const Term& term = Next(Argument::kScalar).terms[0];
  Require(term.name.empty() && term.number.type == kS64);
  return term.number.bits;
}

}  // namespace gpusim
