// Turns one statement into an Instruction. Whatever its opcode's function leaves untaken, be it a
// modifier or an operand, is refused.

#ifndef TESTS_GPUSIM_PTX_DECODER_H_
#define TESTS_GPUSIM_PTX_DECODER_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "tests/gpusim/ptx/kernel.h"
#include "tests/gpusim/ptx/symbols.h"
#include "tests/gpusim/ptx/syntax.h"

namespace gpusim {

// What a module's `.target` says.
struct Target {
  int architecture = 0;
  bool specific = false;  // As sm_90a is.
};

class Decoder {
 public:
  using Names = std::initializer_list<std::string_view>;

  // Loads, stores and conversions may name a register that is wider than their type.
  enum Width : uint8_t { kExact, kOrWider };

  Decoder(const Statement& statement, Target target, Symbols& symbols, Instruction& instruction);

  std::string_view name() const { return name_; }
  Instruction& instruction() { return instruction_; }

  void Require(bool condition) const;
  void RequireArchitecture(int architecture) const;
  void RequireOnly(int architecture) const;
  void Finish() const;

  // Modifiers, which may come in any order.
  bool Take(std::string_view modifier);
  void Expect(std::string_view modifier) { Require(Take(modifier)); }
  int TakeAny(Names modifiers);  // Which one was there, or -1.
  int ExpectAny(Names modifiers);
  Type TakeType();  // The first that is left.
  Type TakeType(std::initializer_list<Type> allowed);
  Space TakeSpace();
  bool TakeRounding();
  void TakeScope();
  std::array<int, 3> TakeShape();  // As in m16n8k16.

  // Operands, which are taken in order and added to the instruction's.
  bool more() const { return next_ < statement_.arguments.size(); }
  size_t left() const { return statement_.arguments.size() - next_; }
  const Argument& Peek() const;
  void Result(Type type, Width width = kExact);
  void ResultPair(Type first);  // And a predicate, which may be missing.
  void Source(Type type, Width width = kExact);
  void Operands(Type result, std::initializer_list<Type> sources);
  void Results(Type type, int count, Width width = kExact);
  void Sources(Type type, int count, Width width = kExact);
  void Address(int coordinates = 0);
  void Members();
  void Absent() { instruction_.operands.emplace_back(); }
  void Skip(Type type);
  void Zeros(int count);  // A vector of them.
  int64_t Immediate();
  std::string_view Label() { return Next(Argument::kScalar).terms[0].name; }
  const Variable* PeekVariable() const;
  bool PeekIsPredicate();

 private:
  const Argument& Next(Argument::Form form);
  const Argument& NextVector(int count);
  Operand Checked(Operand operand, Type type, Width width) const;
  Operand Writable(const Term& term, Type type, Width width);
  Operand Readable(const Term& term, Type type, Width width, int64_t offset = 0);

  const Statement& statement_;
  Target target_;
  Symbols& symbols_;
  Instruction& instruction_;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  size_t next_ = 0;
  int addresses_ = 0;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_DECODER_H_
