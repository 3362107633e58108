// PTX's types and state spaces, and the narrow floating-point formats.

#ifndef TESTS_GPUSIM_PTX_TYPES_H_
#define TESTS_GPUSIM_PTX_TYPES_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpusim {

// clang-format off
enum class Type : uint8_t {
  kPred,
  kB8, kB16, kB32, kB64,
  kU8, kU16, kU32, kU64,
  kS8, kS16, kS32, kS64,
  kF32, kF64, kTf32, kF16, kBf16, kE4m3, kE5m2,
  kF16x2, kBf16x2, kE4m3x2, kE5m2x2,
};
// clang-format on
using enum Type;

std::optional<Type> TypeNamed(std::string_view name);  // With no dot.
int Bits(Type type);
inline int Bytes(Type type) { return Bits(type) / 8; }
inline bool IsSigned(Type type) { return type >= kS8 && type <= kS64; }
inline bool IsFloat(Type type) { return type >= kF32; }
inline bool IsPair(Type type) { return type >= kF16x2; }
Type ElementOf(Type type);  // Of a pair, or else the type itself.

// The low bits of `value` that an integer type has, extended as the type's sign asks.
uint64_t Extend(Type type, uint64_t value);

// Constants live in global memory, and a function's parameters in local memory.
enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParameter };

// The first four are in the order of x86's rounding control.
enum class Rounding : uint8_t { kNearestEven, kDown, kUp, kTowardZero, kNearestAway };

double RoundToInteger(double value, Rounding rounding);

// These take any floating-point type but a pair. With `finite`, overflow gives the largest number.
double DecodeFloat(Type type, uint64_t bits);
uint64_t EncodeFloat(Type type, double value, Rounding rounding = Rounding::kNearestEven,
                     bool finite = false);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_TYPES_H_
