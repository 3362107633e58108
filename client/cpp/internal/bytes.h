// Arrays to and from their bytes on the wire.

#ifndef CLIENT_CPP_INTERNAL_BYTES_H_
#define CLIENT_CPP_INTERNAL_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/array.h"
#include "client/cpp/dtype.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

inline constexpr size_t kChunkBytes = 1 << 20;

// Fails on a negative extent, and on overflow.
absl::StatusOr<int64_t> WireBytes(Dtype dtype, const Shape& shape);

// Sets the dtype and shape of `message`, having checked them against the array's bytes. `name` is
// for the error.
absl::Status Describe(const Array& array, std::string_view name, v1::Array& message);

std::string_view DataOf(const Array& array);

// Passes `data` on in pieces of at most kChunkBytes, until `send` returns false. They are copies,
// since gRPC may still hold one after a call has failed.
bool SendChunks(std::string_view data, absl::FunctionRef<bool(const absl::Cord&)> send);

// An array that is filled, in order, by pieces of its bytes.
class Assembly {
 public:
  static absl::StatusOr<Assembly> Start(Dtype dtype, Shape shape);
  // Also takes what data the message has.
  static absl::StatusOr<Assembly> Start(const v1::Array& message);

  absl::Status Add(std::string_view data);
  absl::Status Add(const absl::Cord& data);
  [[nodiscard]] absl::StatusOr<Array> Finish() const;

 private:
  Assembly(Array array, std::span<std::byte> unfilled)
      : array_(std::move(array)), unfilled_(unfilled) {}

  Array array_;
  std::span<std::byte> unfilled_;  // The end of the array's bytes.
};

// From a message that holds all of its data.
absl::StatusOr<Array> FromMessage(const v1::Array& message);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_BYTES_H_
