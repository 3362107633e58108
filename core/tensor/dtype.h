// Element types.

#ifndef CORE_TENSOR_DTYPE_H_
#define CORE_TENSOR_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace tilepool {

enum class Dtype : uint8_t {
  kF64,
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
  kBool,
};

// What an element becomes in an expression.
enum class Kind : uint8_t { kBool, kInteger, kFloat };

// The name in formulas, such as "bf16".
std::string_view NameOf(Dtype dtype);
std::optional<Dtype> DtypeNamed(std::string_view name);

Kind KindOf(Dtype dtype);
int BitsOf(Dtype dtype);

// An integer type as wide as `dtype`, which has 8 bits or more.
Dtype BitsTypeOf(Dtype dtype);

// The least and greatest values of an integer type, or of bool.
int64_t LowestOf(Dtype dtype);
int64_t HighestOf(Dtype dtype);

// The bytes that `count` packed elements take, or kTooMany.
int64_t BytesOf(Dtype dtype, int64_t count);

// `value` as it reads back after it is stored in the float type `dtype`.
double RoundTo(Dtype dtype, double value);

template <typename Sink>
void AbslStringify(Sink& sink, Dtype dtype) {
  sink.Append(NameOf(dtype));
}

}  // namespace tilepool

#endif  // CORE_TENSOR_DTYPE_H_
