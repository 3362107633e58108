// A tensor that a checked formula reads or writes.

#ifndef CORE_IR_TENSOR_H_
#define CORE_IR_TENSOR_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "core/ir/history.h"
#include "core/ir/inputs.h"

namespace tilepool {

struct PlannedTensor {
  std::string name;  // The user's, or a description of a temporary.
  TensorType type;
  std::optional<int> input;  // Its position among the request's inputs, if it is one.
  int storage = 0;           // Tensors that may share bytes have the same number.
  bool written = false;
  absl::InlinedVector<Variation, 8> variations;  // Of each dimension's size.
  // Whether the strides of a tensor that is not dense are launch arguments, apart from 0 and 1.
  bool dynamic_strides = false;
  std::optional<int64_t> workspace_offset;  // In bytes, if it is a temporary.
  std::optional<int> stands_for;  // The tensor to name if an index into this one is out of range.
};

}  // namespace tilepool

#endif  // CORE_IR_TENSOR_H_
