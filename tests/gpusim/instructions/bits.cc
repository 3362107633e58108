// Logic, shifts and bit fields.

#include <algorithm>
#include <array>
#include <bit>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

template <typename Value>
constexpr uint32_t kWidth = 8 * sizeof(Value);

template <typename Value>
Value LowBits(uint32_t count) {
  return count >= kWidth<Value> ? ~Value{0} : (Value{1} << count) - 1;
}

template <typename Value>
Value ShiftLeft(Value value, uint32_t count) {
  return count >= kWidth<Value> ? 0 : value << count;
}

template <typename Value>
Value ShiftRight(Value value, uint32_t count) {
  if constexpr (std::is_signed_v<Value>) return value >> std::min(count, kWidth<Value> - 1);
  return count >= kWidth<Value> ? 0 : value >> count;
}

template <typename Value>
Value ExtractField(Value value, uint32_t start, uint32_t length) {
  using Unsigned = std::make_unsigned_t<Value>;
  start &= 0xff;
  length &= 0xff;
  const auto mask = LowBits<Unsigned>(length);
  const Unsigned field = ShiftRight(value, start) & mask;
  const bool negative =
      std::is_signed_v<Value> && length > 0 && (ShiftRight(value, start + length - 1) & 1);
  return negative ? field | ~mask : field;
}

template <typename Value>
Value InsertField(Value field, Value value, uint32_t start, uint32_t length) {
  const Value mask = ShiftLeft(LowBits<Value>(length & 0xff), start & 0xff);
  return (value & ~mask) | (ShiftLeft(field, start & 0xff) & mask);
}

// The highest bit that differs from the sign, or all ones.
template <typename Value>
uint32_t FindBit(Value value) {
  return std::bit_width<std::make_unsigned_t<Value>>(
             value > 0 || !std::is_signed_v<Value> || value == 0 ? value : ~value) -
         1;
}

uint32_t Permute(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t selector = selectors >> 4 * i;
    const uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

uint32_t LookUp(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

template <bool kLeft, bool kWrap>
Handler Funnel() {
  return Alike<uint32_t, 3>([](uint64_t low, uint64_t high, uint32_t count) {
    count = kWrap ? count & 31 : std::min(count, 32U);
    return (high << 32 | low) >> (kLeft ? 32 - count : count);
  });
}

Type TakeOwnType(Decoder& decoder, std::initializer_list<Type> allowed) {
  return decoder.instruction().type = decoder.TakeType(allowed);
}

void DecodeLogic(Decoder& decoder) {
  const std::string_view name = decoder.name();
  const Type type = TakeOwnType(decoder, {kPred, kB16, kB32, kB64});
  if (type == kPred) decoder.instruction().category = Category::kCompare;
  if (name == "and") {
    DefineWrapping<2>(decoder, [](auto a, auto b) { return a & b; });
  } else if (name == "or") {
    DefineWrapping<2>(decoder, [](auto a, auto b) { return a | b; });
  } else if (name == "xor") {
    DefineWrapping<2>(decoder, [](auto a, auto b) { return a ^ b; });
  } else if (type == kPred) {
    DefineWrapping<1>(decoder, [](auto a) { return a ^ 1; });
  } else {
    DefineWrapping<1>(decoder, [](auto a) { return ~a; });
  }
}

Handler DecodeShiftLeft(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kB16, kB32, kB64});
  decoder.Operands(type, {type, kU32});
  return ByWidth(type, []<typename Value>(Value) {
    return Lanewise<Value, Value, uint32_t>([](Value a, uint32_t b) { return ShiftLeft(a, b); });
  });
}

Handler DecodeShiftRight(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kB16, kB32, kB64, kU16, kU32, kU64, kS16, kS32, kS64});
  decoder.Operands(type, {type, kU32});
  return ByInteger(type, []<typename Value>(Value) {
    return Lanewise<Value, Value, uint32_t>([](Value a, uint32_t b) { return ShiftRight(a, b); });
  });
}

Handler DecodeFunnel(Decoder& decoder) {
  const bool left = decoder.ExpectAny({"r", "l"}) == 1;
  const bool wrap = decoder.ExpectAny({"clamp", "wrap"}) == 1;
  decoder.Operands(TakeOwnType(decoder, {kB32}), {kB32, kB32, kU32});
  if (left) return wrap ? Funnel<true, true>() : Funnel<true, false>();
  return wrap ? Funnel<false, true>() : Funnel<false, false>();
}

Handler DecodeExtract(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kU32, kU64, kS32, kS64});
  decoder.Operands(type, {type, kU32, kU32});
  return ByInteger(type, []<typename Value>(Value) {
    return Lanewise<Value, Value, uint32_t, uint32_t>(
        [](auto... all) { return ExtractField(all...); });
  });
}

Handler DecodeInsert(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kB32, kB64});
  decoder.Operands(type, {type, type, kU32, kU32});
  return ByWidth(type, []<typename Value>(Value) {
    return Lanewise<Value, Value, Value, uint32_t, uint32_t>(
        [](auto... all) { return InsertField(all...); });
  });
}

Handler DecodeFind(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kU32, kU64, kS32, kS64});
  const bool as_shift = decoder.Take("shiftamt");
  decoder.Operands(kU32, {type});
  return ByInteger(type, [=]<typename Value>(Value) {
    if (!as_shift) return Lanewise<uint32_t, Value>([](Value a) { return FindBit(a); });
    return Lanewise<uint32_t, Value>(
        [](Value a) { return FindBit(a) == ~0U ? ~0U : kWidth<Value> - 1 - FindBit(a); });
  });
}

Handler DecodeCount(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kB32, kB64});
  decoder.Operands(kU32, {type});
  return ByWidth(type, [&]<typename Value>(Value) {
    if (decoder.name() == "popc")
      return Lanewise<uint32_t, Value>([](Value a) { return std::popcount(a); });
    return Lanewise<uint32_t, Value>([](Value a) { return std::countl_zero(a); });
  });
}

Handler DecodeReverse(Decoder& decoder) {
  const Type type = TakeOwnType(decoder, {kB32, kB64});
  decoder.Operands(type, {type});
  if (type == kB32) return Alike<uint32_t, 1>([](uint32_t a) { return __builtin_bitreverse32(a); });
  return Alike<uint64_t, 1>([](uint64_t a) { return __builtin_bitreverse64(a); });
}

Handler DecodePermute(Decoder& decoder) {
  decoder.Operands(TakeOwnType(decoder, {kB32}), {kB32, kB32, kB32});
  return Alike<uint32_t, 3>([](auto... all) { return Permute(all...); });
}

Handler DecodeLookUp(Decoder& decoder) {
  decoder.Operands(TakeOwnType(decoder, {kB32}), {kB32, kB32, kB32, kB32});
  return Lanewise<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      [](auto... all) { return LookUp(all...); });
}

constexpr auto kOpcodes = std::to_array<std::pair<std::string_view, Handler (*)(Decoder&)>>({
    {"shl", DecodeShiftLeft},
    {"shr", DecodeShiftRight},
    {"shf", DecodeFunnel},
    {"bfe", DecodeExtract},
    {"bfi", DecodeInsert},
    {"bfind", DecodeFind},
    {"popc", DecodeCount},
    {"clz", DecodeCount},
    {"brev", DecodeReverse},
    {"prmt", DecodePermute},
    {"lop3", DecodeLookUp},
});

}  // namespace

bool DecodeBits(Decoder& decoder) {
  const std::string_view name = decoder.name();
  if (name == "and" || name == "or" || name == "xor" || name == "not") {
    DecodeLogic(decoder);
    return true;
  }
  for (const auto& [opcode, decode] : kOpcodes) {
    if (opcode == name) decoder.instruction().run = decode(decoder);
  }
  return decoder.instruction().run != nullptr;
}

}  // namespace gpusim
