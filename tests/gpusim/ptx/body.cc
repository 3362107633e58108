// Decodes a kernel's body: its scopes, labels, branches and calls.

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/ptx/module.h"
#include "tests/gpusim/ptx/reconverge.h"

namespace gpusim {
namespace {

constexpr int kMostParameterBytes = 32764;
constexpr int kMostStaticSharedBytes = 48 << 10;

// What `ret` branches to. No label can have this name.
constexpr std::string_view kReturn = "<return>";

class BodyReader {
 public:
  BodyReader(const Module& module, Kernel& kernel)
      : module_(module), kernel_(kernel), symbols_(kernel) {}

  void ReadEntry(const Function& entry) {
    symbols_.Open();
    for (const Variable& variable : module_.variables) {
      symbols_.Declare(variable.declaration.name, variable);
    }
    for (const Declaration& parameter : entry.parameters) {
      const int offset = RoundUp(kernel_.parameter_bytes, parameter.alignment);
      kernel_.parameters.push_back({offset, static_cast<int>(parameter.bytes)});
      kernel_.parameter_bytes = offset + parameter.bytes;
      symbols_.Declare(parameter.name,
                       {parameter, Space::kParameter, static_cast<uint64_t>(offset)});
    }
    ReadFunction(entry);
    kernel_.instructions.push_back(
        {.flow = Flow::kExit, .category = Category::kControl, .line = line_, .opcode = "exit"});
    if (kernel_.parameter_bytes > kMostParameterBytes) {
      Refuse("%d bytes of parameters exceed %d", kernel_.parameter_bytes, kMostParameterBytes);
    }
    if (kernel_.static_shared_bytes > kMostStaticSharedBytes) {
      Refuse("%d bytes of static shared memory exceed 48 KiB", kernel_.static_shared_bytes);
    }
  }

  int line() const { return line_; }

 private:
  struct Reference {
    std::string_view label;
    size_t instruction;
    size_t target;
  };

  // Labels are local to their braces.
  struct Labels {
    std::map<std::string_view, int> places;
    std::map<std::string_view, std::vector<std::string_view>> tables;
    std::vector<Reference> unresolved;
  };

  void ReadFunction(const Function& function) {
    if (std::ranges::find(callers_, &function) != callers_.end()) Refuse("a call is recursive");
    callers_.push_back(&function);
    Cursor cursor(function.body);
    for (const Reference& reference : ReadBraces(cursor)) {
      if (reference.label != kReturn) Refuse("unknown label %s", Quoted(reference.label).c_str());
      Resolve(reference, kernel_.instructions.size());
    }
    callers_.pop_back();
  }

  // Returns the references to labels outside the braces.
  std::vector<Reference> ReadBraces(Cursor& cursor) {
    cursor.Expect("{");
    symbols_.Open();
    Labels labels;
    while (!cursor.Take("}")) {
      line_ = cursor.position()->line;
      if (cursor.Peek() == "{") {
        for (const Reference& reference : ReadBraces(cursor))
          labels.unresolved.push_back(reference);
      } else if (cursor.Peek().starts_with('.')) {
        ReadDirective(cursor);
      } else if (cursor.position()[1].text == ":") {
        ReadLabel(cursor, labels);
      } else {
        Decode(cursor.ReadStatement(), labels);
      }
    }
    symbols_.Close();
    std::erase_if(labels.unresolved, [&](const Reference& reference) {
      const auto found = labels.places.find(reference.label);
      if (found != labels.places.end()) Resolve(reference, found->second);
      return found != labels.places.end();
    });
    return std::move(labels.unresolved);
  }

  void Resolve(const Reference& reference, int place) {
    kernel_.instructions[reference.instruction].targets[reference.target] = place;
  }

  void ReadLabel(Cursor& cursor, Labels& labels) const {
    const std::string_view name = cursor.Next();
    cursor.Expect(":");
    if (!cursor.Take(".branchtargets")) {
      labels.places[name] = kernel_.instructions.size();
      return;
    }
    do {
      labels.tables[name].push_back(cursor.Next());
    } while (cursor.Take(","));
    cursor.Expect(";");
  }

  void ReadDirective(Cursor& cursor) {
    const std::string_view word = cursor.Peek();
    if (word == ".loc") {
      cursor.SkipLine();
    } else if (cursor.Take(".pragma")) {
      cursor.SkipPast(";");
    } else if (cursor.Take(".reg")) {
      ReadRegisters(cursor, cursor.ReadType());
    } else if (const auto type =
                   word.starts_with(".reg.") ? TypeNamed(word.substr(5)) : std::nullopt) {
      cursor.Next();
      ReadRegisters(cursor, *type);
    } else if (cursor.Take(".local") || cursor.Take(".param") || cursor.Take(".shared")) {
      const Declaration declaration = cursor.ReadDeclaration();
      symbols_.Declare(declaration.name,
                       {declaration, word == ".shared" ? Space::kShared : Space::kLocal});
      cursor.Expect(";");
    } else {
      Refuse("unknown directive %s", Quoted(word).c_str());
    }
  }

  void ReadRegisters(Cursor& cursor, Type type) {
    do {
      const std::string_view name = cursor.Next();
      int count = 0;
      if (cursor.Take("<")) {
        count = cursor.ReadNumber().bits;
        cursor.Expect(">");
      }
      symbols_.DeclareRegisters(name, type, count);
    } while (cursor.Take(","));
    cursor.Expect(";");
  }

  void Decode(const Statement& statement, Labels& labels) {
    Instruction instruction{.line = line_};
    Decoder decoder(statement, module_.target, symbols_, instruction);
    if (decoder.name() == "call") {
      decoder.Require(!instruction.guard.present());
      Inline(statement.arguments);
      return;
    }
    if (decoder.name() == "bra" || decoder.name() == "brx" || decoder.name() == "ret") {
      for (const std::string_view label : DecodeBranch(decoder, labels)) {
        labels.unresolved.push_back(
            {label, kernel_.instructions.size(), instruction.targets.size()});
        instruction.targets.push_back(0);
      }
    } else {
      DecodeInstruction(decoder);
    }
    decoder.Finish();
    kernel_.instructions.push_back(std::move(instruction));
  }

  static std::vector<std::string_view> DecodeBranch(Decoder& decoder, const Labels& labels) {
    decoder.instruction().flow = Flow::kBranch;
    decoder.instruction().category = Category::kControl;
    decoder.Take("uni");
    if (decoder.name() == "ret") return {kReturn};
    if (decoder.name() == "bra") return {decoder.Label()};
    decoder.Expect("idx");
    decoder.Source(kU32);
    const auto table = labels.tables.find(decoder.Label());
    decoder.Require(table != labels.tables.end());
    return table->second;
  }

  // The callee's parameters become other names for the caller's variables.
  void Inline(const std::vector<Argument>& arguments) {
    const size_t at = !arguments.empty() && arguments[0].form == Argument::kList ? 1 : 0;
    if (at >= arguments.size() || arguments[at].form != Argument::kScalar) Refuse("malformed call");
    const std::string_view name = arguments[at].terms[0].name;
    const auto callee = module_.functions.find(name);
    if (callee == module_.functions.end()) Refuse("unknown function %s", Quoted(name).c_str());
    std::vector<std::pair<std::string_view, Variable>> bindings;
    const auto bind = [&](const std::vector<Declaration>& formal, const Argument& actual) {
      if (formal.size() != actual.terms.size()) Refuse("a call has the wrong number of arguments");
      for (size_t i = 0; i < formal.size(); ++i) {
        const Variable* variable = symbols_.FindVariable(actual.terms[i].name);
        if (!variable) Refuse("a call's argument is not a .param variable");
        bindings.emplace_back(formal[i].name, *variable);
      }
    };
    bind(callee->second.results, at == 1 ? arguments[0] : Argument());
    bind(callee->second.parameters, at + 1 < arguments.size() ? arguments[at + 1] : Argument());
    symbols_.Open();
    for (const auto& [formal, variable] : bindings) symbols_.Declare(formal, variable);
    ReadFunction(callee->second);
    symbols_.Close();
  }

  const Module& module_;
  Kernel& kernel_;
  Symbols symbols_;
  std::vector<const Function*> callers_;
  int line_ = 0;
};

}  // namespace

Kernel DecodeKernel(const Module& module, std::string_view name) {
  const Function& entry = module.functions.at(name);
  Kernel kernel{.name = std::string(name),
                .most_threads = entry.most_threads,
                .required_block = entry.required_block,
                .cluster_blocks = entry.cluster_blocks};
  BodyReader reader(module, kernel);
  try {
    reader.ReadEntry(entry);
  } catch (const Finding& finding) {
    Refuse("%s, PTX line %d: %s", kernel.name.c_str(), reader.line(), finding.message.c_str());
  }
  RankForReconvergence(kernel.instructions);
  return kernel;
}

}  // namespace gpusim
