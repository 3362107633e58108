// A request that has been compiled, and is remembered so that calls need not repeat it.
#ifndef SERVER_TENSORS_FUNCTION_H_
#define SERVER_TENSORS_FUNCTION_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/plan/request.h"
#include "server/programs/formula_text.h"
#include "server/resources/budget.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Immutable once a handle leads to it, and never moved.
struct Function {
  std::string text;
  FormulaText formula;  // It points into that.
  Request request;
  absl::flat_hash_map<std::string, int> positions;  // Of the inputs, by name.

  // By input. One that is resident has a handle, which the function does not keep alive. One that
  // came as an array has a tensor, which no call writes.
  std::vector<std::string> handles;
  std::vector<Tensor> arrays;

  bool keep_all = false;
  std::vector<std::string> keep;
  std::string device;
  std::optional<Reservation> room;  // Among its team's functions.
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_FUNCTION_H_
