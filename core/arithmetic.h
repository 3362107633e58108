// Arithmetic on sizes that come from requests, and so may be anything.

#ifndef CORE_ARITHMETIC_H_
#define CORE_ARITHMETIC_H_

#include <cstdint>
#include <limits>

namespace tilepool {

// Where the functions below saturate. No device has this many bytes.
inline constexpr int64_t kTooMany = std::numeric_limits<int64_t>::max();

// All of these take numbers that are not negative, and divisors that are positive.

constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  return a > kTooMany - b ? kTooMany : a + b;
}

constexpr int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kTooMany : product;
}

constexpr int64_t CeilDivide(int64_t a, int64_t b) { return (a / b) + (a % b != 0 ? 1 : 0); }

constexpr int64_t RoundUp(int64_t a, int64_t multiple) {
  return SaturatingMultiply(CeilDivide(a, multiple), multiple);
}

}  // namespace tilepool

#endif  // CORE_ARITHMETIC_H_
