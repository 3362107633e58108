#include "client/cpp/tensor.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/indexing.h"
#include "client/cpp/internal/resident.h"

namespace tilepool::client {

const Shape& Tensor::shape() const { return resident_->shape(); }

Dtype Tensor::dtype() const { return resident_->dtype(); }

const std::string& Tensor::device() const { return resident_->device(); }

int64_t Tensor::byte_count() const { return resident_->byte_count(); }

const std::string& Tensor::name() const { return resident_->name(); }

absl::StatusOr<Array> Tensor::Download() const {
  if (absl::Status status = resident_->connection().AwaitSubmitted(); !status.ok()) return status;
  return resident_->Download(absl::InfiniteFuture());
}

absl::StatusOr<Tensor> Tensor::View(const Shape& shape, const ViewOptions& options) const {
  return resident_->View(shape, options);
}

absl::StatusOr<Tensor> Tensor::Index(const std::vector<Subscript>& subscripts) const {
  const absl::StatusOr<std::vector<int64_t>> strides = resident_->Strides();
  if (!strides.ok()) return strides.status();
  const auto selection = internal::Select(shape(), *strides, subscripts);
  if (!selection.ok()) return selection.status();
  return View(selection->shape, selection->view);
}

absl::StatusOr<Tensor> Tensor::Transposed() const {
  const absl::StatusOr<std::vector<int64_t>> strides = resident_->Strides();
  if (!strides.ok()) return strides.status();
  return View({shape().rbegin(), shape().rend()},
              {.strides = {strides->rbegin(), strides->rend()}});
}

absl::Status Tensor::Free() const {
  if (absl::Status status = resident_->connection().AwaitSubmitted(); !status.ok()) return status;
  return resident_->Free();
}

}  // namespace tilepool::client
