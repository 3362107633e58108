// Tensors that are made from nothing but their coordinates.

#ifndef CLIENT_CPP_FORMULAS_RECIPES_H_
#define CLIENT_CPP_FORMULAS_RECIPES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cpp/pool.h"

namespace tilepool::client::internal {

// An element's number in row-major order, as a part of a recipe's `value`.
std::string Position(size_t rank);

absl::StatusOr<Tensor> MakeFromRecipe(const Pool& pool, const Shape& shape, Dtype dtype,
                                      std::string_view device, std::string_view value,
                                      const Inputs& inputs = {});

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_FORMULAS_RECIPES_H_
