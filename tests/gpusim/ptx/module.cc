#include "tests/gpusim/ptx/module.h"

#include <charconv>
#include <cmath>
#include <utility>

#include "tests/gpusim/finding.h"

namespace gpusim {
namespace {

Target ReadTarget(Cursor& cursor) {
  const std::string_view name = cursor.Next();
  Target target{.specific = name.ends_with('a')};
  if (name.starts_with("sm_")) std::from_chars(name.begin() + 3, name.end(), target.architecture);
  if (target.architecture == 0) Refuse("unknown target %s", Quoted(name).c_str());
  if (cursor.Take(",")) cursor.Expect("debug");
  return target;
}

std::vector<Declaration> ReadParameters(Cursor& cursor) {
  std::vector<Declaration> parameters;
  if (!cursor.Take("(") || cursor.Take(")")) return parameters;
  do {
    cursor.Expect(".param");
    parameters.push_back(cursor.ReadDeclaration());
  } while (cursor.Take(","));
  cursor.Expect(")");
  return parameters;
}

std::array<uint32_t, 3> ReadExtents(Cursor& cursor) {
  std::array<uint32_t, 3> extents = {1, 1, 1};
  for (uint32_t& extent : extents) {
    extent = cursor.ReadNumber().bits;
    if (!cursor.Take(",")) break;
  }
  return extents;
}

void ReadFunction(Cursor& cursor, Module& module) {
  Function function{.is_entry = cursor.Next() == ".entry"};
  function.results = ReadParameters(cursor);
  const std::string_view name = cursor.Next();
  function.parameters = ReadParameters(cursor);
  while (cursor.Peek() != "{") {
    if (cursor.Take(";")) return;
    if (cursor.Take(".maxntid")) {
      const auto [x, y, z] = ReadExtents(cursor);
      function.most_threads = x * y * z;
    } else if (cursor.Take(".reqntid")) {
      const auto [x, y, z] = function.required_block = ReadExtents(cursor);
      function.most_threads = x * y * z;
    } else if (cursor.Take(".reqnctapercluster")) {
      const auto [x, y, z] = ReadExtents(cursor);
      if (x - 1 >= kMostClusterBlocks || y * z != 1) Refuse("such a cluster is not simulated");
      function.cluster_blocks = x;
    } else if (cursor.Take(".minnctapersm") || cursor.Take(".maxnreg")) {
      cursor.ReadNumber();
    } else if (!cursor.Take(".noreturn") && !cursor.Take(".explicitcluster")) {
      Refuse("unknown directive %s", Quoted(cursor.Peek()).c_str());
    }
  }
  function.body = cursor.position();
  cursor.SkipBraces();
  module.functions[name] = std::move(function);
}

void ReadDirective(Cursor& cursor, Module& module) {
  const std::string_view word = cursor.Peek();
  if (cursor.Take(".version")) {
    module.version = std::lround(10 * DecodeFloat(kF64, cursor.ReadNumber().As(kF64)));
  } else if (cursor.Take(".target")) {
    module.target = ReadTarget(cursor);
  } else if (cursor.Take(".address_size")) {
    cursor.Expect("64");
  } else if (word == ".file") {
    cursor.SkipLine();
  } else if (cursor.Take(".section")) {
    cursor.Next();
    cursor.SkipBraces();
  } else if (cursor.Take(".pragma")) {
    cursor.SkipPast(";");
  } else if (word == ".entry" || word == ".func") {
    ReadFunction(cursor, module);
  } else if (cursor.Take(".global") || cursor.Take(".const") || cursor.Take(".shared")) {
    module.variables.push_back(
        {cursor.ReadDeclaration(), word == ".shared" ? Space::kShared : Space::kGlobal});
    cursor.Expect(";");
  } else if (!cursor.Take(".visible") && !cursor.Take(".extern") && !cursor.Take(".weak")) {
    Refuse("unknown directive %s", Quoted(word).c_str());
  }
}

}  // namespace

Module::Module(std::string ptx) : text(std::move(ptx)), tokens(Tokenize(text)) {
  Cursor cursor(tokens.data());
  try {
    while (!cursor.Peek().empty()) ReadDirective(cursor, *this);
    if (version == 0 || target.architecture == 0) Refuse("there is no .version or no .target");
  } catch (const Finding& finding) {
    Refuse("PTX line %d: %s", cursor.position()->line, finding.message.c_str());
  }
}

}  // namespace gpusim
