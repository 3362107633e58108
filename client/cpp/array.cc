#include "client/cpp/array.h"

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/dtype.h"

namespace tilepool::client {

Array Array::FromBytes(Dtype dtype, Shape shape, std::span<const std::byte> bytes,
                       std::shared_ptr<const void> owner) {
  Array array(dtype);
  array.shape_ = std::move(shape);
  array.bytes_ = bytes;
  array.owner_ = std::move(owner);
  return array;
}

absl::Status Array::Expect(Dtype dtype) const {
  if (dtype == dtype_) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the array holds ", Name(dtype_), ", not ", Name(dtype)));
}

}  // namespace tilepool::client
