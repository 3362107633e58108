// A tensor that lives on the server.

#ifndef CLIENT_CPP_TENSOR_H_
#define CLIENT_CPP_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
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

// As Python's start:stop:step. Negative bounds count from the end.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

// An integer takes one coordinate, and its dimension away.
using Subscript = std::variant<int64_t, Slice>;

// Copies refer to the same tensor, which is freed when the last is destroyed, unless it has a name.
// It keeps its connection open. Thread-safe.
class Tensor {
 public:
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] Dtype dtype() const;
  [[nodiscard]] const std::string& device() const;
  [[nodiscard]] int rank() const { return static_cast<int>(shape().size()); }
  // Of its elements on the server, where types under 8 bits are packed.
  [[nodiscard]] int64_t byte_count() const;
  // The one that it was put or got under, or else empty. A view has none.
  [[nodiscard]] const std::string& name() const;

  [[nodiscard]] absl::StatusOr<Array> Download() const;

  // Another tensor over the same bytes, which it keeps alive. One that overlaps itself is
  // read-only.
  [[nodiscard]] absl::StatusOr<Tensor> View(const Shape& shape,
                                            const ViewOptions& options = {}) const;

  // Views as NumPy's: `Index({0, Slice{.step = -1}})` is `[0, ::-1]`, and `Transposed` is `.T`.
  // Both fail for a tiled tensor.
  [[nodiscard]] absl::StatusOr<Tensor> Index(const std::vector<Subscript>& subscripts) const;
  [[nodiscard]] absl::StatusOr<Tensor> Transposed() const;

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
