#include "server/pool/transfer.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "server/pool/run_copy.h"

namespace tilepool {
namespace {

absl::Status ReadElements(const Tensor& tensor, RunCursor& cursor, int64_t count,
                          std::string& bytes) {
  const int bits = BitsOf(tensor.type.dtype);
  bytes.resize(BytesOf(tensor.type.dtype, count));
  if (!bytes.empty()) bytes.back() = 0;  // For the spare bits.
  auto* packed = reinterpret_cast<std::byte*>(bytes.data());
  for (int64_t index = 0; index < count;) {
    const Run run = cursor.Next(count - index);
    RETURN_IF_ERROR(ReadRun(*tensor.storage->memory, bits, run, packed, index));
    index += run.count;
  }
  return absl::OkStatus();
}

}  // namespace

int64_t ChunkElementsOf(Dtype dtype) { return kChunkBytes * 8 / BitsOf(dtype); }

absl::Status ReadBox(const Tensor& tensor, const Box& box, std::string& bytes) {
  RunCursor cursor(tensor.type.layout, box);
  return ReadElements(tensor, cursor, cursor.remaining(), bytes);
}

absl::Status ReadChunks(const Tensor& tensor, ChunkSink sink) {
  RunCursor cursor(tensor.type.layout, Box::Whole(tensor.type.layout));
  std::string bytes;
  while (cursor.remaining() > 0) {
    const int64_t count = std::min(cursor.remaining(), ChunkElementsOf(tensor.type.dtype));
    RETURN_IF_ERROR(ReadElements(tensor, cursor, count, bytes));
    RETURN_IF_ERROR(sink(bytes));
  }
  return absl::OkStatus();
}

TensorWriter::TensorWriter(const Tensor& tensor, std::string_view name)
    : tensor_(tensor),
      name_(name),
      cursor_(tensor.type.layout, Box::Whole(tensor.type.layout)),
      expected_bytes_(BytesOf(tensor.type.dtype, cursor_.remaining())) {}

absl::Status TensorWriter::Append(std::string_view bytes) {
  received_bytes_ += std::ssize(bytes);
  if (received_bytes_ > expected_bytes_) return WrongSize("at least");
  const size_t element_bytes = BytesOf(tensor_.type.dtype, 1);
  if (!partial_element_.empty()) {
    const std::string_view more = bytes.substr(0, element_bytes - partial_element_.size());
    partial_element_ += more;
    if (partial_element_.size() < element_bytes) return absl::OkStatus();
    RETURN_IF_ERROR(WriteElements(partial_element_));
    bytes.remove_prefix(more.size());
  }
  partial_element_ = bytes.substr(bytes.size() - (bytes.size() % element_bytes));
  return WriteElements(bytes);
}

absl::Status TensorWriter::Finish() const {
  return received_bytes_ == expected_bytes_ ? absl::OkStatus() : WrongSize("only");
}

absl::Status TensorWriter::WriteElements(std::string_view bytes) {
  const int bits = BitsOf(tensor_.type.dtype);
  const int64_t count = std::min(cursor_.remaining(), std::ssize(bytes) * 8 / bits);
  const auto* packed = reinterpret_cast<const std::byte*>(bytes.data());
  for (int64_t index = 0; index < count;) {
    const Run run = cursor_.Next(count - index);
    RETURN_IF_ERROR(WriteRun(*tensor_.storage->memory, bits, run, packed, index));
    index += run.count;
  }
  return absl::OkStatus();
}

absl::Status TensorWriter::WrongSize(std::string_view bound) const {
  return Invalid("%s is %v of shape [%s], which takes %d bytes, but its data has %s %d", name_,
                 tensor_.type.dtype, absl::StrJoin(tensor_.type.layout.shape(), ", "),
                 expected_bytes_, bound, received_bytes_);
}

}  // namespace tilepool
