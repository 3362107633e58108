// A tensor in this process's memory.

#ifndef CLIENT_CPP_ARRAY_H_
#define CLIENT_CPP_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/dtype.h"

namespace tilepool::client {

using Shape = std::vector<int64_t>;

// Row-major, immutable, and cheap to copy: copies share the bytes. Whether there are as many bytes
// as the shape needs is checked when the array is sent.
class Array {
 public:
  // Takes the values over.
  template <typename T>
  static Array Of(Shape shape, std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return FromBytes(DtypeOf<T>(), std::move(shape), std::as_bytes(std::span(*owner)), owner);
  }

  // Copies nothing. `bytes` must stay valid while `owner` lives or, with none, while the array and
  // its copies are used. Packed rows are not padded.
  static Array FromBytes(Dtype dtype, Shape shape, std::span<const std::byte> bytes,
                         std::shared_ptr<const void> owner = nullptr);

  [[nodiscard]] Dtype dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  // The elements, valid while this array or a copy lives. Fails unless T is the array's type.
  template <typename T>
  [[nodiscard]] absl::StatusOr<std::span<const T>> Values() const {
    if (absl::Status status = Expect(DtypeOf<T>()); !status.ok()) return status;
    return std::span(reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T));
  }

 private:
  explicit Array(Dtype dtype) : dtype_(dtype) {}

  [[nodiscard]] absl::Status Expect(Dtype dtype) const;

  Dtype dtype_;
  Shape shape_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_ARRAY_H_
