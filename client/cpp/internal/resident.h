// The one owner of a tensor's handle.

#ifndef CLIENT_CPP_INTERNAL_RESIDENT_H_
#define CLIENT_CPP_INTERNAL_RESIDENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/tensor.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

class Resident {
 public:
  // A tensor that takes ownership of the message's handle.
  static Tensor Adopt(std::shared_ptr<Connection> connection, const v1::Tensor& message);
  static const Resident& Of(const Tensor& tensor) { return *tensor.resident_; }

  Resident(std::shared_ptr<Connection> connection, const v1::Tensor& message);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident();

  [[nodiscard]] Connection& connection() const { return *connection_; }
  [[nodiscard]] const std::string& handle() const { return handle_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Dtype dtype() const { return dtype_; }
  [[nodiscard]] const std::string& device() const { return device_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int64_t byte_count() const;
  // Fails for a tiled tensor.
  [[nodiscard]] absl::StatusOr<std::vector<int64_t>> Strides() const;

  [[nodiscard]] absl::StatusOr<Array> Download(absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<Tensor> View(const Shape& shape, const ViewOptions& options) const;
  [[nodiscard]] absl::Status Free() const;

 private:
  std::shared_ptr<Connection> connection_;
  std::string handle_;
  Shape shape_;
  Dtype dtype_;
  std::string device_;
  std::string name_;
  std::vector<int64_t> strides_;  // Empty if it is row-major.
  bool is_tiled_;
  int64_t held_bytes_;  // For a view, those of the tensor that it keeps alive.
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_RESIDENT_H_
