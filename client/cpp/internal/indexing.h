// NumPy's basic indexing, as the shape, strides and offset of a view.

#ifndef CLIENT_CPP_INTERNAL_INDEXING_H_
#define CLIENT_CPP_INTERNAL_INDEXING_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/tensor.h"

namespace tilepool::client::internal {

struct Selection {
  Shape shape;
  ViewOptions view;
};

std::vector<int64_t> RowMajorStrides(const Shape& shape);

absl::StatusOr<Selection> Select(const Shape& shape, const std::vector<int64_t>& strides,
                                 const std::vector<Subscript>& subscripts);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_INDEXING_H_
