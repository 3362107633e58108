// A module of PTX: its variables and functions.

#ifndef TESTS_GPUSIM_PTX_MODULE_H_
#define TESTS_GPUSIM_PTX_MODULE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/gpusim/ptx/decoder.h"
#include "tests/gpusim/ptx/kernel.h"
#include "tests/gpusim/ptx/symbols.h"
#include "tests/gpusim/ptx/syntax.h"

namespace gpusim {

struct Function {
  bool is_entry = false;
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  int most_threads = 1024;
  std::array<uint32_t, 3> required_block = {};
  int cluster_blocks = 1;
  const Token* body = nullptr;  // Its opening brace.
};

// The rest points into the text, so a module stays where it is.
struct Module {
  explicit Module(std::string ptx);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const std::string text;
  const std::vector<Token> tokens;
  int version = 0;  // 87 for 8.7.
  Target target;
  std::vector<Variable> variables;
  std::map<std::string_view, Function> functions;
};

// Decodes an entry point, inlining its calls. The global variables must have their addresses.
Kernel DecodeKernel(const Module& module, std::string_view name);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_MODULE_H_
