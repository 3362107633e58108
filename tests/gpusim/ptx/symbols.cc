#include "tests/gpusim/ptx/symbols.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "tests/gpusim/finding.h"

namespace gpusim {
namespace {

// In the order of Special.
constexpr auto kSpecialNames = std::to_array<std::string_view>(
    {"%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%warpid", "%lanemask_eq", "%lanemask_lt",
     "%lanemask_le", "%lanemask_gt", "%lanemask_ge", "%dynamic_smem_size", "%cluster_ctarank"});

}  // namespace

void Symbols::DeclareRegisters(std::string_view name, Type type, int count) {
  scopes_.back().registers[name] = {name.begin(), Bits(type), count};
}

void Symbols::Declare(std::string_view name, const Variable& variable) {
  scopes_.back().variables[name] = variable;
}

const Variable* Symbols::FindVariable(std::string_view name) const {
  for (size_t depth = scopes_.size(); depth-- > 0;) {
    const Scope& scope = scopes_[depth];
    if (scope.registers.contains(name)) return nullptr;
    if (auto found = scope.variables.find(name); found != scope.variables.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

Operand Symbols::AddressOf(const Variable& variable, int64_t offset, int bits) {
  const Declaration& declaration = variable.declaration;
  const bool shared = variable.space == Space::kShared;
  if (!shared && variable.space != Space::kLocal) return Constant(variable.address + offset, bits);
  if (shared && declaration.bytes == 0) {
    kernel_.dynamic_shared_alignment =
        std::max(kernel_.dynamic_shared_alignment, declaration.alignment);
    return Constant(offset, bits, true);
  }
  const auto [place, fresh] = addresses_.try_emplace(declaration.name.data());
  if (fresh) {
    int& used = shared ? kernel_.static_shared_bytes : kernel_.local_bytes;
    used = RoundUp(used, declaration.alignment);
    place->second = (shared ? kSharedStart : 0) + used;
    used += declaration.bytes;
  }
  return Constant(place->second + offset, bits);
}

Operand Symbols::Register(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  int index = -1;
  std::from_chars(stem.end(), name.end(), index);
  for (size_t depth = scopes_.size(); depth-- > 0;) {
    const auto& declared = scopes_[depth].registers;
    auto found = declared.find(name);
    if (found != declared.end() && found->second.count == 0) return Place(found->second, 0);
    found = declared.find(stem);
    if (found != declared.end() && index >= 0 && index < found->second.count) {
      return Place(found->second, index);
    }
  }
  return SpecialRegister(name);
}

Operand Symbols::Constant(uint64_t value, int bits, bool in_dynamic_shared) {
  Operand& operand = constants_[{value, bits, in_dynamic_shared}];
  if (!operand.present()) {
    operand = Allocate(bits);
    kernel_.constants.push_back({operand, value, in_dynamic_shared});
  }
  return operand;
}

Operand Symbols::Allocate(int bits) {
  const Operand operand{kernel_.slots, static_cast<uint8_t>(bits)};
  kernel_.slots += operand.wide() ? 2 : 1;
  return operand;
}

Operand Symbols::Place(const Registers& registers, int index) {
  Operand& operand = registers_[{registers.declaration, index}];
  if (!operand.present()) operand = Allocate(registers.bits);
  return operand;
}

Operand Symbols::SpecialRegister(std::string_view name) {
  if (name == "WARP_SZ") return Constant(32, 32);
  Operand& operand = specials_[name];
  if (operand.present()) return operand;
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const auto* found =
      std::ranges::find(kSpecialNames, name.substr(0, name.size() - (has_axis ? 2 : 0)));
  const auto which = static_cast<Special>(found - kSpecialNames.begin());
  if (found == kSpecialNames.end() || has_axis != (which <= Special::kGridSize)) {
    Refuse("unknown register %s", Quoted(name).c_str());
  }
  operand = Allocate(32);
  kernel_.specials.push_back({operand, which, has_axis ? name.back() - 'x' : 0});
  return operand;
}

}  // namespace gpusim
