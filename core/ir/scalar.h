// Numbers that are literals or inputs, and what a kernel is given for one.

#ifndef CORE_IR_SCALAR_H_
#define CORE_IR_SCALAR_H_

#include <cstdint>
#include <optional>
#include <variant>

#include "core/tensor/dtype.h"

namespace tilepool {

// The uint64_t is only for integers of 2^63 or more, which wrap as integers but not as floats.
using Scalar = std::variant<bool, int64_t, uint64_t, double>;

Kind KindOf(const Scalar& scalar);

// Where an integer lies beside a float.
enum class Relation : uint8_t { kBelow, kAtMost, kAtLeast, kAbove };

// The greatest i64 that is below or at most `number`, or the least that is at least or above it.
std::optional<int64_t> LimitOf(Relation relation, double number);

// A scalar input's **use** is 0 for its value. This one is for LimitOf it, or of its negative: as
// an integer the limit, and as a condition whether there is one.
int64_t UseAsLimit(Relation relation, bool negates);

// What a use of `scalar` gives as a `kind`: 0 or 1, an integer, or the bits of an f64.
int64_t ArgumentOf(const Scalar& scalar, Kind kind, int64_t use = 0);

}  // namespace tilepool

#endif  // CORE_IR_SCALAR_H_
