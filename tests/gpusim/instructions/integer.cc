// Integer arithmetic.

#include <algorithm>
#include <limits>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

template <typename Value, typename Signed, typename Unsigned>
using SignedLike = std::conditional_t<std::is_signed_v<Value>, Signed, Unsigned>;

template <typename Value>
using Doubled =
    std::conditional_t<sizeof(Value) == 2, SignedLike<Value, int32_t, uint32_t>,
                       std::conditional_t<sizeof(Value) == 4, SignedLike<Value, int64_t, uint64_t>,
                                          SignedLike<Value, __int128_t, __uint128_t>>>;

template <typename Value>
Value High(Value a, Value b) {
  return Doubled<Value>{a} * b >> 8 * sizeof(Value);
}

// Division by zero is unspecified, and gives all ones on a card.
template <typename Value>
Value Quotient(Value a, Value b) {
  if (b == 0) return -1;
  return std::is_signed_v<Value> && b == static_cast<Value>(-1) ? -a : a / b;
}

template <int kSources, typename Function>
void Define(Decoder& decoder, Function function) {
  TakeAlike(decoder, kSources);
  decoder.instruction().run = ByInteger(decoder.instruction().type, [=]<typename Value>(Value) {
    return Alike<Value, kSources>(function);
  });
}

enum CarryVariant : uint8_t { kCarryIn = 1, kCarryOut = 2, kSubtract = 4, kHighHalf = 8 };

void AddWithCarry(Warp& warp, const Instruction& instruction) {
  const int bits = Bits(instruction.type);
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  const auto extended = [&](uint64_t value) -> __uint128_t {
    if (IsSigned(instruction.type)) return static_cast<int64_t>(Extend(instruction.type, value));
    return value;
  };
  for (const int lane : Each(warp.active)) {
    __uint128_t a = warp.Read(instruction.operands[1], lane);
    if (instruction.operands.size() == 4) {
      a = extended(a) * extended(warp.Read(instruction.operands[2], lane));
      a = (instruction.variant & kHighHalf ? a >> bits : a) & mask;
    }
    __uint128_t b = warp.Read(instruction.operands.back(), lane);
    if (instruction.variant & kCarryIn) b += warp.carries >> lane & 1;
    const __uint128_t result = instruction.variant & kSubtract ? a - b : a + b;
    warp.Write(instruction.operands[0], lane, result);
    if (instruction.variant & kCarryOut) {
      warp.carries = (warp.carries & ~(1U << lane)) | (result >> bits & 1) << lane;
    }
  }
}

bool DecodeWithCarry(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const std::string_view stem = decoder.name().substr(0, 3);
  if (stem != "add" && stem != "sub" && stem != "mad") return false;
  const bool in = decoder.name().substr(3) == "c";
  const bool out = decoder.Take("cc");
  if (!in && !out) return false;
  const bool multiply = stem == "mad";
  decoder.Require(Bits(instruction.type) >= 32);
  instruction.variant = (in ? kCarryIn : 0) | (out ? kCarryOut : 0);
  if (stem == "sub") instruction.variant |= kSubtract;
  if (multiply && decoder.ExpectAny({"lo", "hi"}) == 1) instruction.variant |= kHighHalf;
  TakeAlike(decoder, multiply ? 3 : 2);
  instruction.run = AddWithCarry;
  return true;
}

void DecodeWide(Decoder& decoder, bool add) {
  const Type type = decoder.instruction().type;
  const Type wide = Bits(type) == 16 ? kB32 : kB64;
  decoder.Require(Bits(type) <= 32);
  decoder.Operands(wide, {type, type});
  if (add) decoder.Source(wide);
  decoder.instruction().run = ByInteger(type, [=]<typename Value>(Value) -> Handler {
    using Wide = Doubled<Value>;
    if constexpr (sizeof(Value) == 8) {
      return nullptr;
    } else if (add) {
      return Lanewise<Wide, Value, Value, Wide>([](Wide a, Wide b, Wide c) { return a * b + c; });
    } else {
      return Lanewise<Wide, Value, Value>([](Wide a, Wide b) { return a * b; });
    }
  });
}

void DecodeMultiply(Decoder& decoder, bool add) {
  const int half = decoder.ExpectAny({"lo", "hi", "wide"});
  if (half == 2) {
    DecodeWide(decoder, add);
  } else if (half == 1 && add) {
    Define<3>(decoder, [](auto a, auto b, auto c) { return High(a, b) + c; });
  } else if (half == 1) {
    Define<2>(decoder, [](auto a, auto b) { return High(a, b); });
  } else if (add) {
    DefineWrapping<3>(decoder, [](auto a, auto b, auto c) { return a * b + c; });
  } else {
    DefineWrapping<2>(decoder, [](auto a, auto b) { return a * b; });
  }
}

// Of a's parts of `kBits`, and as many of b's bytes from number `kFirst` on.
template <int kBits, int kFirst>
void DotProduct(Warp& warp, const Instruction& instruction) {
  const Type a_signed = kBits == 8 ? kS8 : kS16;
  const Type a_unsigned = kBits == 8 ? kU8 : kU16;
  const Type a_type = IsSigned(instruction.type) ? a_signed : a_unsigned;
  const Type b_type = IsSigned(instruction.source_type) ? kS8 : kU8;
  for (const int lane : Each(warp.active)) {
    uint64_t sum = warp.Read(instruction.operands[3], lane);
    for (int i = 0; i < 32 / kBits; ++i) {
      sum += Extend(a_type, warp.Read(instruction.operands[1], lane) >> (i * kBits)) *
             Extend(b_type, warp.Read(instruction.operands[2], lane) >> (8 * (kFirst + i)));
    }
    warp.Write(instruction.operands[0], lane, sum);
  }
}

void DecodeDotProduct(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  instruction.source_type = decoder.TakeType({kU32, kS32});
  decoder.Operands(instruction.type, {kB32, kB32, kB32});
  instruction.run = DotProduct<8, 0>;
  if (decoder.name() == "dp2a")
    instruction.run = decoder.ExpectAny({"lo", "hi"}) == 0 ? DotProduct<16, 0> : DotProduct<16, 2>;
}

}  // namespace

bool DecodeInteger(Decoder& decoder) {
  const Instruction& instruction = decoder.instruction();
  const std::string_view name = decoder.name();
  if (instruction.type < kU8 || Bits(instruction.type) < 16) return false;
  if (DecodeWithCarry(decoder)) return true;
  if (name == "add") {
    DefineWrapping<2>(decoder, [](auto a, auto b) { return a + b; });
  } else if (name == "sub") {
    DefineWrapping<2>(decoder, [](auto a, auto b) { return a - b; });
  } else if (name == "neg") {
    DefineWrapping<1>(decoder, [](auto a) { return -a; });
  } else if (name == "mul" || name == "mad") {
    DecodeMultiply(decoder, name == "mad");
  } else if (name == "div") {
    Define<2>(decoder, [](auto a, auto b) { return Quotient(a, b); });
  } else if (name == "rem") {
    Define<2>(decoder, [](auto a, auto b) { return b == 0 ? -1 : a - Quotient(a, b) * b; });
  } else if (name == "abs") {
    Define<1>(decoder, [](auto a) { return a > 0 ? a : -a; });
  } else if (name == "min") {
    Define<2>(decoder, [](auto a, auto b) { return std::min(a, b); });
  } else if (name == "max") {
    Define<2>(decoder, [](auto a, auto b) { return std::max(a, b); });
  } else if (name == "dp4a" || name == "dp2a") {
    DecodeDotProduct(decoder);
  } else {
    return false;
  }
  return true;
}

}  // namespace gpusim
