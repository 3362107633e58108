// Element types.

#ifndef CLIENT_CPP_DTYPE_H_
#define CLIENT_CPP_DTYPE_H_

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tilepool::client {

// The values are those of tilepool.v1.Dtype.
enum class Dtype : uint8_t {
  kF64 = 1,
  kF32,
  kF16,
  kBf16,
  kF8e4m3,
  kF8e5m2,
  kF8e8m0,
  kF4e2m1,
  kI64,
  kI32,
  kI16,
  kI8,
  kI4,
  kI2,
  kU32,
  kU16,
  kU8,
  kU4,
  kU2,
  kBool
};

// The type's name in a formula, such as "bf16".
std::string_view Name(Dtype dtype);

// Types under 8 bits are packed, the first value in the lowest bits.
int Bits(Dtype dtype);

bool IsFloat(Dtype dtype);

template <typename T>
constexpr Dtype DtypeOf() {
  if (std::is_same_v<T, double>) return Dtype::kF64;
  if (std::is_same_v<T, float>) return Dtype::kF32;
  if (std::is_same_v<T, bool>) return Dtype::kBool;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= (std::is_signed_v<T> ? 8 : 4),
                "no dtype matches this type: use Array::FromBytes");
  if (sizeof(T) == 1) return std::is_signed_v<T> ? Dtype::kI8 : Dtype::kU8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? Dtype::kI16 : Dtype::kU16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? Dtype::kI32 : Dtype::kU32;
  return Dtype::kI64;
}

}  // namespace tilepool::client

#endif  // CLIENT_CPP_DTYPE_H_
