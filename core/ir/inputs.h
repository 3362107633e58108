// What a formula is checked against: the types of its inputs, and the space that the request
// states.

#ifndef CORE_IR_INPUTS_H_
#define CORE_IR_INPUTS_H_

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/ir/scalar.h"
#include "core/space/shape.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tilepool {

// A tensor without its bytes.
struct TensorType {
  Dtype dtype = Dtype::kF32;
  Layout layout;
};

// A kernel is given the address of the byte that holds a tensor's first element. This is how far
// into its storage that byte is.
inline int64_t FirstByteOf(const TensorType& type) {
  return type.layout.offset() * BitsOf(type.dtype) / 8;
}

struct Input {
  std::string name;
  std::variant<TensorType, Scalar> value;
  // The first earlier input that lies in the same storage, by its position, if there is one.
  std::optional<int> shares_storage_with;
  // A formula may not write this tensor, because it or the tensor that it views overlaps itself, or
  // was put as read-only.
  bool read_only = false;
  bool is_resident = false;  // It outlives the request, so a write to it must be whole or undone.
};

struct StatedSpace {
  std::vector<AxisSize> extents;
  // When present, these axes are dynamic, with any that take their extents from the same
  // dimensions.
  std::optional<std::vector<Axis>> dynamic;
};

}  // namespace tilepool

#endif  // CORE_IR_INPUTS_H_
