// Floating-point arithmetic. The approximate instructions give the host's more exact answers.

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/instructions/lanewise.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

// A card gives one NaN in single precision, whatever went in.
float Canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(0x7fffffff) : value;
}

double Saturate(double value) { return value > 0 ? std::min(value, 1.0) : 0; }

template <typename Value>
Value Least(Value a, Value b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

void Flush(float* lanes, uint32_t active) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto bits = std::bit_cast<uint32_t>(lanes[lane]);
    const bool tiny = (bits & 0x7f800000) == 0 && (active >> lane & 1);
    lanes[lane] = std::bit_cast<float>(tiny ? bits & 0x80000000 : bits);
  }
}

// The call through a pointer keeps the compiler from moving arithmetic out of the mode.
void RunInMode(Warp& warp, const Instruction& instruction) {
  constexpr uint32_t kFlushBits = 0x8040;
  const uint32_t saved = _mm_getcsr();
  _mm_setcsr(saved | static_cast<uint32_t>(instruction.rounding) << 13 |
             (instruction.flush ? kFlushBits : 0));
  instruction.inner(warp, instruction);
  _mm_setcsr(saved);
  if (instruction.type != kF32 || instruction.category == Category::kCompare) return;
  float* lanes = warp.Lanes<float>(instruction.operands[0]);
  if (instruction.flush) Flush(lanes, warp.active);
  for (const int lane : Each(instruction.saturate ? warp.active : 0))
    lanes[lane] = Saturate(lanes[lane]);
}

// The 16-bit types and their pairs compute in double precision, and then round.
void RunNarrow(Warp& warp, const Instruction& instruction, double (*function)(const double*)) {
  const Type type = ElementOf(instruction.type);
  const auto flushed = [&](uint64_t bits) {
    const uint64_t exponent = type == kF16 ? 0x7c00 : 0x7f80;
    return instruction.flush && !(bits & exponent) ? bits & 0x8000 : bits;
  };
  for (const int lane : Each(warp.active)) {
    uint64_t result = 0;
    for (int shift = 0; shift < Bits(instruction.type); shift += 16) {
      std::array<double, 3> sources = {};
      for (size_t i = 1; i < instruction.operands.size(); ++i) {
        sources[i - 1] =
            DecodeFloat(type, flushed(warp.Read(instruction.operands[i], lane) >> shift));
      }
      const double value = function(sources.data());
      result |= flushed(EncodeFloat(type, instruction.saturate ? Saturate(value) : value)) << shift;
    }
    warp.Write(instruction.operands[0], lane, result);
  }
}

template <typename Function, size_t... kIndex>
Handler Narrow(std::index_sequence<kIndex...>) {
  return [](Warp& warp, const Instruction& instruction) {
    RunNarrow(warp, instruction,
              [](const double* sources) -> double { return Function()(sources[kIndex]...); });
  };
}

template <int kSources, typename Function>
bool Define(Decoder& decoder, Function function) {
  Instruction& instruction = decoder.instruction();
  TakeAlike(decoder, kSources);
  if (instruction.type != kF32 && instruction.type != kF64) {
    decoder.Require(instruction.rounding == Rounding::kNearestEven);
    instruction.run = Narrow<Function>(std::make_index_sequence<kSources>());
    return true;
  }
  instruction.run = instruction.type == kF64 ? Alike<double, kSources>(function)
                                             : Alike<float, kSources>([](auto... sources) {
                                                 return Canonical(Function()(sources...));
                                               });
  ApplyFloatModes(instruction);
  return true;
}

// The approximate forms in double precision see and give only the upper 32 bits.
double Upper(double value) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> 32 << 32);
}
float Upper(float value) { return value; }

bool DecodeApproximate(Decoder& decoder) {
  const std::string_view name = decoder.name();
  const Instruction& instruction = decoder.instruction();
  if (name == "rcp") return Define<1>(decoder, [](auto a) { return Upper(1 / Upper(a)); });
  if (name == "rsqrt" && instruction.type == kF64 && instruction.flush) {
    return Define<1>(decoder, [](auto a) { return Upper(1 / std::sqrt(Upper(a))); });
  }
  if (name == "rsqrt") return Define<1>(decoder, [](double a) { return 1 / std::sqrt(a); });
  if (instruction.type == kF64) return false;
  if (name == "sqrt") return Define<1>(decoder, [](auto a) { return std::sqrt(a); });
  if (name == "ex2") return Define<1>(decoder, [](auto a) { return std::exp2(a); });
  if (name == "lg2") return Define<1>(decoder, [](auto a) { return std::log2(a); });
  if (name == "sin") return Define<1>(decoder, [](auto a) { return std::sin(a); });
  if (name == "cos") return Define<1>(decoder, [](auto a) { return std::cos(a); });
  if (name == "tanh") return Define<1>(decoder, [](auto a) { return std::tanh(a); });
  if (name != "div") return false;
  return Define<2>(decoder,
                   [](auto a, auto b) { return std::abs(b) > 0x1p126F ? a * (1 / b * 0) : a / b; });
}

bool DecodeExtreme(Decoder& decoder, bool least) {
  if (!decoder.Take("NaN")) {
    if (least) return Define<2>(decoder, [](auto a, auto b) { return Least(a, b); });
    return Define<2>(decoder, [](auto a, auto b) { return -Least(-a, -b); });
  }
  decoder.RequireArchitecture(80);
  decoder.Require(decoder.instruction().type != kF64);
  if (least)
    return Define<2>(decoder,
                     [](auto a, auto b) { return std::isunordered(a, b) ? a + b : Least(a, b); });
  return Define<2>(decoder,
                   [](auto a, auto b) { return std::isunordered(a, b) ? a + b : -Least(-a, -b); });
}

bool DecodeRounded(Decoder& decoder) {
  const std::string_view name = decoder.name();
  Instruction& instruction = decoder.instruction();
  const bool rounded = decoder.TakeRounding();
  instruction.saturate = instruction.type != kF64 && decoder.Take("sat");
  if (name == "add") return Define<2>(decoder, [](auto a, auto b) { return a + b; });
  if (name == "sub") return Define<2>(decoder, [](auto a, auto b) { return a - b; });
  if (name == "mul") return Define<2>(decoder, [](auto a, auto b) { return a * b; });
  if (name == "div" && (rounded || decoder.Take("full"))) {
    return Define<2>(decoder, [](auto a, auto b) { return a / b; });
  }
  if (!rounded) return false;
  if (name == "rcp") return Define<1>(decoder, [](auto a) { return 1 / a; });
  if (name == "sqrt") return Define<1>(decoder, [](auto a) { return std::sqrt(a); });
  if (name != "fma" && name != "mad") return false;
  if (Mutated(Mutation::kFmaDropsAddend)) {
    return Define<3>(decoder, [](auto a, auto b, auto) { return a * b; });
  }
  return Define<3>(decoder, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

}  // namespace

void ApplyFloatModes(Instruction& instruction) {
  if (instruction.rounding == Rounding::kNearestEven && !instruction.flush && !instruction.saturate)
    return;
  instruction.inner = std::exchange(instruction.run, RunInMode);
}

bool DecodeFloating(Decoder& decoder) {
  const std::string_view name = decoder.name();
  Instruction& instruction = decoder.instruction();
  const Type element = ElementOf(instruction.type);
  if (element == kTf32 || Bits(element) < 16) return false;
  if (element == kBf16)
    decoder.RequireArchitecture(name == "add" || name == "sub" || name == "mul" ? 90 : 80);
  instruction.category = Category::kFloat;
  instruction.flush = decoder.Take("ftz");
  if (decoder.Take("approx")) return DecodeApproximate(decoder);
  if (name == "min" || name == "max") return DecodeExtreme(decoder, name == "min");
  if (name == "neg") return Define<1>(decoder, [](auto a) { return -a; });
  if (name == "abs") return Define<1>(decoder, [](auto a) { return std::abs(a); });
  if (name != "copysign") return DecodeRounded(decoder);
  return Define<2>(decoder,
                   [](auto sign, auto magnitude) { return std::copysign(magnitude, sign); });
}

}  // namespace gpusim
