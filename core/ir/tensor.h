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

// What a program needs of the values that an input tensor comes with.
enum class FirstUse : uint8_t {
  kNone,      // It is not the first through which its storage is used.
  kReplaces,  // Every element is written before any is read.
  kNeeds,
};

struct PlannedTensor {
  std::string name;  // The user's, or a description of a temporary.
  TensorType type;
  std::optional<int> input;  // Its position among the request's inputs, if it is one.
  int storage = 0;           // Tensors that may share bytes have the same number.
  bool written = false;
  absl::InlinedVector<Variation, 8> variations;  // Of each dimension's size.
  // Whether the strides of a tensor that is not dense are launch arguments, apart from 0 and 1.
  bool dynamic_strides = false;
  FirstUse first_use = FirstUse::kNone;
  bool is_block = false;                    // It holds one block of a BlockLoop at a time.
  bool is_backup = false;                   // It holds what a write overwrites.
  std::optional<int64_t> workspace_offset;  // In bytes, if it is a temporary.
  std::optional<int> stands_for;  // The tensor to name if an index into this one is out of range.
};

}  // namespace tilepool

#endif  // CORE_IR_TENSOR_H_
