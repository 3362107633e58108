// Comparisons and selections.

#include <cmath>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

// A comparison is the set of the outcomes for which it holds.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
enum Combination : int8_t { kAlone = -1, kAnd, kOr, kXor };

uint32_t TakeComparison(Decoder& decoder, Type type) {
  const int outcomes = 1 + decoder.TakeAny({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                                            "equ", "leu", "gtu", "neu", "geu"});
  if (outcomes == 0) {
    decoder.Require(type >= kU8 && type <= kU64);
    constexpr std::array<uint32_t, 4> kUnsigned = {kLess, kLess | kEqual, kGreater,
                                                   kGreater | kEqual};
    return kUnsigned[decoder.ExpectAny({"lo", "ls", "hi", "hs"})];
  }
  decoder.Require(IsFloat(type) || outcomes < (kLess | kEqual | kGreater));
  return outcomes;
}

template <typename Value>
uint32_t Holds(uint32_t comparison, Value a, Value b) {
  const uint32_t ordered = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
  return comparison & (ordered ? ordered : uint32_t{kUnordered}) ? 1 : 0;
}

// The operands are a result, perhaps its complement, the two values and perhaps a predicate.
void Deliver(Warp& warp, const Instruction& instruction, const PerLane<uint32_t>& holds) {
  const std::vector<Operand>& operands = instruction.operands;
  if (instruction.count == kAlone && instruction.other_type == kPred && !operands[1].present()) {
    warp.Commit(operands[0], holds);
    return;
  }
  const uint32_t others = instruction.count == kAlone ? 0 : warp.Where(operands[4]);
  uint64_t truth = instruction.other_type == kPred ? 1 : ~0U;
  if (IsFloat(instruction.other_type)) truth = EncodeFloat(instruction.other_type, 1);
  for (const int lane : Each(warp.active)) {
    const uint32_t other = others >> lane & 1;
    for (const uint32_t complement : {0, 1}) {
      const uint32_t own = holds[lane] ^ complement;
      uint32_t value = instruction.count == kAnd ? own & other : own | other;
      if (instruction.count == kXor) value = own ^ other;
      warp.Write(operands[complement], lane, value * truth);
    }
  }
}

template <typename Value>
void Compare(Warp& warp, const Instruction& instruction) {
  const auto* a = warp.Lanes<Value>(instruction.operands[2]);
  const auto* b = warp.Lanes<Value>(instruction.operands[3]);
  PerLane<uint32_t> holds;
  for (int lane = 0; lane < kLanes; ++lane)
    holds[lane] = Holds<Value>(instruction.variant, a[lane], b[lane]);
  Deliver(warp, instruction, holds);
}

void CompareNarrow(Warp& warp, const Instruction& instruction) {
  PerLane<uint32_t> holds = {};
  for (const int lane : Each(warp.active)) {
    holds[lane] = Holds(instruction.variant,
                        DecodeFloat(instruction.type, warp.Read(instruction.operands[2], lane)),
                        DecodeFloat(instruction.type, warp.Read(instruction.operands[3], lane)));
  }
  Deliver(warp, instruction, holds);
}

Handler ComparisonOf(Type type) {
  if (type == kF32) return Compare<float>;
  if (type == kF64) return Compare<double>;
  if (IsFloat(type)) return CompareNarrow;
  return ByInteger(type, []<typename Value>(Value) -> Handler { return Compare<Value>; });
}

void DecodeSet(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  instruction.other_type = decoder.name() == "setp" ? kPred : decoder.TakeType({kU32, kS32, kF32});
  const Type type = instruction.type = decoder.TakeType();
  decoder.Require(Bits(type) >= 16 && !IsPair(type) && type != kTf32);
  if (type == kBf16) decoder.RequireArchitecture(90);
  instruction.variant = TakeComparison(decoder, type);
  instruction.count = decoder.TakeAny({"and", "or", "xor"});
  instruction.flush = type == kF32 && decoder.Take("ftz");
  decoder.ResultPair(instruction.other_type);
  decoder.Source(type);
  decoder.Source(type);
  if (instruction.count != kAlone) decoder.Source(kPred);
  instruction.run = ComparisonOf(type);
  ApplyFloatModes(instruction);
}

void DecodeSelect(Decoder& decoder) {
  const Type type = decoder.TakeType();
  const Type by = decoder.name() == "selp" ? kPred : decoder.TakeType({kS32, kF32});
  decoder.Operands(type, {type, type, by});
  decoder.instruction().run = ByWidth(type, [=]<typename Value>(Value) {
    const auto by_sign = [](Value a, Value b, auto c) { return c >= 0 ? a : b; };
    if (by == kS32) return Lanewise<Value, Value, Value, int32_t>(by_sign);
    if (by == kF32) return Lanewise<Value, Value, Value, float>(by_sign);
    return Lanewise<Value, Value, Value, uint32_t>(
        [](Value a, Value b, uint32_t c) { return c & 1 ? a : b; });
  });
}

// The variant has a bit for each class that passes.
template <typename Value>
void TestClass(Warp& warp, const Instruction& instruction) {
  for (const int lane : Each(warp.active)) {
    const Value value = warp.Lanes<Value>(instruction.operands[1])[lane];
    warp.Write(instruction.operands[0], lane, instruction.variant >> std::fpclassify(value) & 1);
  }
}

void DecodeTest(Decoder& decoder) {
  constexpr uint32_t kNormal = 1 << FP_NORMAL | 1 << FP_ZERO;
  constexpr std::array<uint32_t, 6> kClasses = {kNormal | 1 << FP_SUBNORMAL,
                                                1 << FP_INFINITE,
                                                ~(1U << FP_NAN),
                                                1 << FP_NAN,
                                                kNormal,
                                                1 << FP_SUBNORMAL};
  decoder.instruction().variant = kClasses[decoder.ExpectAny(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"})];
  const Type type = decoder.TakeType({kF32, kF64});
  decoder.Operands(kPred, {type});
  decoder.instruction().run = type == kF32 ? TestClass<float> : TestClass<double>;
}

}  // namespace

bool DecodeComparison(Decoder& decoder) {
  const std::string_view name = decoder.name();
  void (*decode)(Decoder&) = nullptr;
  if (name == "setp" || name == "set") decode = DecodeSet;
  if (name == "selp" || name == "slct") decode = DecodeSelect;
  if (name == "testp") decode = DecodeTest;
  if (!decode) return false;
  decoder.instruction().category = Category::kCompare;
  decode(decoder);
  return true;
}

}  // namespace gpusim
