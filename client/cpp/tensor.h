// A tensor that lives on the server.

#ifndef CLIENT_CPP_TENSOR_H_
#define CLIENT_CPP_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/array.h"
#include "client/cpp/dtype.h"

namespace tilepool::client {
namespace internal {
class Resident;
}  // namespace internal

// A tiled layout: edges in elements, outermost first, each dividing the one above.
using Tiles = std::vector<std::vector<int64_t>>;

// Strides and the offset count elements of the view's dtype, sub-byte ones too.
struct ViewOptions {
  std::optional<Dtype> dtype;    // By default, the tensor's.
  std::vector<int64_t> strides;  // By default, row-major.
  int64_t offset = 0;
  Tiles tiles;
};

// Copies refer to the same tensor, which is freed when the last is destroyed, unless it has a name.
// It keeps its connection open. Thread-safe.
class Tensor {
 public:
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] Dtype dtype() const;
  [[nodiscard]] const std::string& device() const;

  [[nodiscard]] absl::StatusOr<Array> Download() const;

  // Another tensor over the same bytes, which it keeps alive. One that overlaps itself is
  // read-only.
  [[nodiscard]] absl::StatusOr<Tensor> View(const Shape& shape,
                                            const ViewOptions& options = {}) const;

  // Gives the tensor up, with its name and for every copy, and waits for the requests that are
  // using it. Freeing twice is no error.
  [[nodiscard]] absl::Status Free() const;

  // Whether the two are copies of one another.
  bool operator==(const Tensor&) const = default;

 private:
  friend class internal::Resident;

  explicit Tensor(std::shared_ptr<const internal::Resident> resident)
      : resident_(std::move(resident)) {}

  std::shared_ptr<const internal::Resident> resident_;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_TENSOR_H_
