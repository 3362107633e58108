// The header of a stored tensor, which is that of a safetensors file. docs/storage.md has the
// format.

#ifndef SERVER_STORAGE_HEADER_H_
#define SERVER_STORAGE_HEADER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/ir/inputs.h"

namespace tilepool {

// All that is stored of a tensor but its elements.
struct Description {
  std::string name;
  TensorType type;  // Dense or tiled, from position 0.
  bool read_only = false;
  std::string device;

  // Its elements are stored as they travel: row-major and packed, with no padding for tiles.
  [[nodiscard]] int64_t data_bytes() const {
    return BytesOf(type.dtype, type.layout.ElementCount());
  }
};

struct Header {
  Description description;
  std::string data_checksum;
};

// A file starts with the length of its header's text, in so many bytes.
inline constexpr int64_t kLengthBytes = 8;

// The length and the text. Their size does not depend on the checksum's value.
std::string EncodeHeader(const Header& header);

// DATA_LOSS if `text` is damaged, and FAILED_PRECONDITION if it is of a later format.
absl::StatusOr<Header> DecodeHeader(std::string_view text);

}  // namespace tilepool

#endif  // SERVER_STORAGE_HEADER_H_
