// cvt, among all the types. The commonest conversions have vectorised handlers of their own.

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

enum Variant : uint8_t { kIntegral = 1, kFinite = 2, kRelu = 4 };

uint64_t ClampTo(Type type, __int128_t value) {
  const __int128_t count = __int128_t{1} << Bits(type);
  const __int128_t least = IsSigned(type) ? -count / 2 : 0;
  return std::clamp(value, least, least + count - 1);
}

__int128_t IntegerValue(Type type, uint64_t bits) {
  if (IsSigned(type)) return static_cast<int64_t>(Extend(type, bits));
  return Extend(type, bits);
}

double FlushedIf(bool flush, double value) {
  return flush && std::abs(value) < 0x1p-126 ? std::copysign(0.0, value) : value;
}

// Keeps a sticky bit for what a double has no room for, so that rounding again is still right.
double ToDouble(__int128_t value, Type destination, Rounding rounding) {
  auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  const int excess = std::bit_width(magnitude) - 53;
  if (excess <= 0) return static_cast<int64_t>(value);
  if (destination == kF64 && rounding == Rounding::kNearestEven) return value;
  const bool inexact = magnitude << (64 - excess) != 0;
  magnitude >>= excess;
  if (destination != kF64) {
    magnitude |= inexact ? 1 : 0;
  } else if (inexact && rounding == (value < 0 ? Rounding::kDown : Rounding::kUp)) {
    ++magnitude;
  }
  return std::ldexp(value < 0 ? -1.0 * magnitude : 1.0 * magnitude, excess);
}

uint64_t ConvertOne(const Instruction& instruction, uint64_t bits) {
  const Type to = ElementOf(instruction.type);
  const Type from = ElementOf(instruction.source_type);
  if (!IsFloat(from) && !IsFloat(to)) return ClampTo(to, IntegerValue(from, bits));
  double value = IsFloat(from)
                     ? FlushedIf(instruction.flush && from == kF32, DecodeFloat(from, bits))
                     : ToDouble(IntegerValue(from, bits), to, instruction.rounding);
  if (instruction.variant & kIntegral) value = RoundToInteger(value, instruction.rounding);
  if (!IsFloat(to)) {
    if (!std::isnan(value))
      return ClampTo(to, static_cast<__int128_t>(std::clamp(value, -0x1p65, 0x1p65)));
    return from == kF64 || Bits(to) == 64 ? Extend(to, uint64_t{1} << (Bits(to) - 1)) : 0;
  }
  if (instruction.saturate) value = value > 0 ? std::min(value, 1.0) : 0;
  if ((instruction.variant & kRelu) && value <= 0) value = 0;
  const uint64_t result =
      EncodeFloat(to, value, instruction.rounding, instruction.variant & kFinite);
  return instruction.flush && to == kF32 && !(result & 0x7f800000) ? result & 0x80000000 : result;
}

// Of two sources, the first goes to the upper half.
void Convert(Warp& warp, const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  for (const int lane : Each(warp.active)) {
    const uint64_t low = warp.Read(operands.back(), lane);
    uint64_t result = ConvertOne(instruction, low);
    if (IsPair(instruction.type)) {
      const uint64_t high = operands.size() == 3 ? warp.Read(operands[1], lane)
                                                 : low >> Bits(instruction.source_type) / 2;
      result |= ConvertOne(instruction, high) << Bits(instruction.type) / 2;
    }
    warp.Write(operands[0], lane, result);
  }
}

// Extends as Extend does, by arithmetic that vectorises.
void ExtendAll(Type type, PerLane<uint64_t>& values) {
  const uint64_t mask = ~uint64_t{0} >> (64 - Bits(type));
  const uint64_t sign = IsSigned(type) ? mask / 2 + 1 : 0;
  for (uint64_t& value : values) value = ((value & mask) ^ sign) - sign;
}

void ConvertIntegers(Warp& warp, const Instruction& instruction) {
  PerLane<uint64_t> values = warp.ReadAll(instruction.operands[1]);
  ExtendAll(instruction.source_type, values);
  ExtendAll(instruction.type, values);
  warp.WriteAll(instruction.operands[0], values);
}

uint32_t ToHalf(float value) {
  return std::isnan(value) ? 0x7fff : std::bit_cast<uint16_t>(static_cast<_Float16>(value));
}

uint32_t ToBrain(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

Handler FastConversion(const Instruction& instruction) {
  const Type to = instruction.type;
  const Type from = instruction.source_type;
  if (instruction.flush || instruction.variant) return nullptr;
  if (instruction.saturate) {
    if (to != kF32 || from != kF32) return nullptr;
    return Alike<float, 1>([](float a) { return a > 0 ? std::min(a, 1.0F) : 0; });
  }
  if (!IsFloat(from) && !IsFloat(to)) return ConvertIntegers;
  if (instruction.rounding != Rounding::kNearestEven) return nullptr;
  if (instruction.operands[0].wide() || instruction.operands[1].wide()) return nullptr;
  if (to == kF32 && from == kS32) return Lanewise<float, int32_t>([](int32_t a) { return a; });
  if (to == kF32 && from == kBf16) return Alike<uint32_t, 1>([](uint32_t a) { return a << 16; });
  if (to == kF32 && from == kF16) {
    return Lanewise<float, uint16_t>([](uint16_t a) { return std::bit_cast<_Float16>(a); });
  }
  if (from != kF32) return nullptr;
  switch (to) {
    case kF16:
      return Lanewise<uint32_t, float>([](float a) { return ToHalf(a); });
    case kBf16:
      return Lanewise<uint32_t, float>([](float a) { return ToBrain(a); });
    case kF16x2:
      return Lanewise<uint32_t, float, float>(
          [](float a, float b) { return ToHalf(a) << 16 | ToHalf(b); });
    case kBf16x2:
      return Lanewise<uint32_t, float, float>(
          [](float a, float b) { return ToBrain(a) << 16 | ToBrain(b); });
    default:
      return nullptr;
  }
}

void CheckArchitecture(const Decoder& decoder, Type to, Type from) {
  if (to == kTf32 || (IsPair(to) && from == kF32)) decoder.RequireArchitecture(80);
  if (to == kBf16 || from == kBf16)
    decoder.RequireArchitecture(to == kF32 || from == kF32 ? 80 : 90);
  if (to >= kE4m3x2 || from >= kE4m3x2) decoder.RequireArchitecture(89);
}

}  // namespace

void DecodeConvert(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const Type to = instruction.type = decoder.TakeType();
  const Type from = instruction.source_type = decoder.TakeType();
  decoder.Require(to >= kU8 && from >= kU8 && from != kTf32);
  decoder.Require(IsPair(to) ? from == kF32 || IsPair(from) : !IsPair(from));
  CheckArchitecture(decoder, to, from);
  if (const int integral = decoder.TakeAny({"rni", "rmi", "rpi", "rzi"}); integral >= 0) {
    decoder.Require(IsFloat(from));
    instruction.rounding = static_cast<Rounding>(integral);
    instruction.variant |= kIntegral;
  } else if (to == kTf32 && decoder.Take("rna")) {
    instruction.rounding = Rounding::kNearestAway;
  } else if (!decoder.TakeRounding()) {
    decoder.Require(IsFloat(to) == IsFloat(from) && (!IsFloat(to) || Bits(to) >= Bits(from)));
  } else {
    decoder.Require(IsFloat(to));
  }
  instruction.flush = decoder.Take("ftz");
  instruction.saturate = decoder.Take("sat");
  if (decoder.Take("satfinite")) instruction.variant |= kFinite;
  if (decoder.Take("relu")) instruction.variant |= kRelu;
  decoder.Require(to < kE4m3x2 || (instruction.variant & kFinite));
  decoder.Result(to, Decoder::kOrWider);
  decoder.Source(from, Decoder::kOrWider);
  if (IsPair(to) && !IsPair(from)) decoder.Source(from);
  const Handler fast = FastConversion(instruction);
  instruction.run = fast ? fast : Convert;
}

}  // namespace gpusim
