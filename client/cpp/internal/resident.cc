#include "client/cpp/internal/resident.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/indexing.h"
#include "client/cpp/internal/messages.h"

namespace tilepool::client::internal {

Tensor Resident::Adopt(std::shared_ptr<Connection> connection, const v1::Tensor& message) {
  return Tensor(std::make_shared<const Resident>(std::move(connection), message));
}

Resident::Resident(std::shared_ptr<Connection> connection, const v1::Tensor& message)
    : connection_(std::move(connection)),
      handle_(message.handle()),
      shape_(message.shape().begin(), message.shape().end()),
      dtype_(static_cast<Dtype>(message.dtype())),
      device_(message.device()),
      name_(message.name()),
      strides_(message.strides().begin(), message.strides().end()),
      is_tiled_(message.tiled()),
      held_bytes_(byte_count()) {}

Resident::~Resident() { connection_->Drop(std::move(handle_), held_bytes_); }

int64_t Resident::byte_count() const { return WireBytes(dtype_, shape_).value_or(0); }

absl::StatusOr<std::vector<int64_t>> Resident::Strides() const {
  if (is_tiled_) {
    return absl::InvalidArgumentError(
        "a tiled tensor has no strides to index or transpose by: use a formula, or the row-major "
        "copy that Put makes");
  }
  return strides_.empty() ? RowMajorStrides(shape_) : strides_;
}

absl::StatusOr<Array> Resident::Download(absl::Time deadline) const {
  absl::StatusOr<Assembly> assembly = Assembly::Start(dtype_, shape_);
  if (!assembly.ok()) return assembly.status();
  v1::DownloadRequest request;
  request.set_handle(handle_);
  absl::Status status = connection_->channel().Download(
      request, [&](const v1::DownloadResponse& response) { return assembly->Add(response.data()); },
      deadline);
  if (!status.ok()) return status;
  return assembly->Finish();
}

absl::StatusOr<Tensor> Resident::View(const Shape& shape, const ViewOptions& options) const {
  absl::StatusOr<std::string> session = connection_->Prepare();
  if (!session.ok()) return session.status();
  v1::ViewRequest request;
  request.set_handle(handle_);
  request.mutable_shape()->Assign(shape.begin(), shape.end());
  if (options.dtype) request.set_dtype(static_cast<v1::Dtype>(*options.dtype));
  request.mutable_strides()->Assign(options.strides.begin(), options.strides.end());
  request.set_offset(options.offset);
  *request.mutable_tiles() = ToMessage(options.tiles);
  request.set_session(*std::move(session));
  RequestNumber number(*connection_);
  request.set_request_number(number.value());

  const absl::StatusOr<v1::ViewResponse> response = connection_->channel().View(request);
  if (!response.ok()) return response.status();
  number.MarkOwned();
  auto view = std::make_shared<Resident>(connection_, response->tensor());
  view->held_bytes_ = held_bytes_;
  return Tensor(std::move(view));
}

absl::Status Resident::Free() const {
  v1::FreeRequest request;
  request.add_handles(handle_);
  return connection_->channel().Free(request, absl::InfiniteFuture());
}

}  // namespace tilepool::client::internal
