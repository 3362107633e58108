#include "client/cpp/tensor.h"

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/resident.h"

namespace tilepool::client {

const Shape& Tensor::shape() const { return resident_->shape(); }

Dtype Tensor::dtype() const { return resident_->dtype(); }

const std::string& Tensor::device() const { return resident_->device(); }

absl::StatusOr<Array> Tensor::Download() const {
  return resident_->Download(absl::InfiniteFuture());
}

absl::StatusOr<Tensor> Tensor::View(const Shape& shape, const ViewOptions& options) const {
  return resident_->View(shape, options);
}

absl::Status Tensor::Free() const { return resident_->Free(); }

}  // namespace tilepool::client
