// The names in scope while a kernel is decoded, and the slots and addresses they stand for.

#ifndef TESTS_GPUSIM_PTX_SYMBOLS_H_
#define TESTS_GPUSIM_PTX_SYMBOLS_H_

#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/gpusim/ptx/kernel.h"
#include "tests/gpusim/ptx/syntax.h"

namespace gpusim {

struct Variable {
  Declaration declaration;
  Space space = Space::kGlobal;
  uint64_t address = 0;  // Of a global variable or a kernel's parameter.
};

// A declaration has one place however often its function is inlined, since none is recursive.
// Places are given out on first use.
class Symbols {
 public:
  explicit Symbols(Kernel& kernel) : kernel_(kernel) {}

  void Open() { scopes_.emplace_back(); }
  void Close() { scopes_.pop_back(); }

  // With a count, declares `name0` and onward.
  void DeclareRegisters(std::string_view name, Type type, int count);
  void Declare(std::string_view name, const Variable& variable);

  const Variable* FindVariable(std::string_view name) const;
  Operand AddressOf(const Variable& variable, int64_t offset, int bits);
  Operand Register(std::string_view name);
  Operand Constant(uint64_t value, int bits, bool in_dynamic_shared = false);

 private:
  struct Registers {
    const char* declaration;
    int bits;
    int count;
  };
  struct Scope {
    std::map<std::string_view, Registers> registers;
    std::map<std::string_view, Variable> variables;
  };

  Operand Allocate(int bits);
  Operand Place(const Registers& registers, int index);
  Operand SpecialRegister(std::string_view name);

  Kernel& kernel_;
  std::vector<Scope> scopes_;
  std::map<std::pair<const char*, int>, Operand> registers_;
  std::map<std::string_view, Operand> specials_;
  std::map<std::tuple<uint64_t, int, bool>, Operand> constants_;
  std::map<const char*, uint64_t> addresses_;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_SYMBOLS_H_
