#include "server/pool/transfer.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "server/pool/mirror.h"
#include "server/pool/run_copy.h"

namespace tilepool {
namespace {

// Whether the next `count` elements would otherwise take many trips over a bus.
bool NeedsMirror(const Memory& memory, int bits, const RunCursor& cursor, int64_t count) {
  if (!memory.is_remote() || count == 0) return false;
  const Run run = RunCursor(cursor).Next(count);
  return run.count < count || run.stride != 1 || run.position * bits % 8 != 0;
}

// In both, the next elements of `cursor` are those from `index` to `end` of `packed`.

absl::Status ReadRuns(const Memory& memory, int bits, RunCursor& cursor, std::byte* packed,
                      int64_t index, int64_t end) {
  while (index < end) {
    const Run run = cursor.Next(end - index);
    RETURN_IF_ERROR(ReadRun(memory, bits, run, packed, index));
    index += run.count;
  }
  return absl::OkStatus();
}

absl::Status WriteRuns(Memory& memory, int bits, RunCursor& cursor, const std::byte* packed,
                       int64_t index, int64_t end) {
  while (index < end) {
    const Run run = cursor.Next(end - index);
    RETURN_IF_ERROR(WriteRun(memory, bits, run, packed, index));
    index += run.count;
  }
  return absl::OkStatus();
}

absl::Status ReadElements(const Tensor& tensor, RunCursor& cursor, int64_t count,
                          std::string& bytes) {
  const int bits = BitsOf(tensor.type.dtype);
  const Memory& memory = *tensor.storage->memory;
  bytes.resize(BytesOf(tensor.type.dtype, count));
  if (!bytes.empty()) bytes.back() = 0;  // For the spare bits.
  auto* packed = reinterpret_cast<std::byte*>(bytes.data());
  if (!NeedsMirror(memory, bits, cursor, count)) {
    return ReadRuns(memory, bits, cursor, packed, 0, count);
  }
  for (int64_t index = 0; index < count;) {
    Mirror mirror(memory.size(), bits, cursor, count - index);
    RETURN_IF_ERROR(mirror.Fetch(memory));
    RETURN_IF_ERROR(ReadRuns(mirror, bits, cursor, packed, index, index + mirror.elements()));
    index += mirror.elements();
  }
  return absl::OkStatus();
}

// The tensor's bytes, if they lie on the host just as they travel.
std::optional<std::string_view> BytesInPlace(const Tensor& tensor) {
  const auto& [dtype, layout] = tensor.type;
  const Memory& memory = *tensor.storage->memory;
  if (memory.is_remote() || !layout.IsDense() || BitsOf(dtype) < 8) return std::nullopt;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* start = reinterpret_cast<const char*>(memory.address());
  return std::string_view(start + BytesOf(dtype, layout.offset()),
                          BytesOf(dtype, layout.ElementCount()));
}

}  // namespace

int64_t ChunkElementsOf(Dtype dtype) { return kChunkBytes * 8 / BitsOf(dtype); }

absl::Status ReadBox(const Tensor& tensor, const Box& box, std::string& bytes) {
  RunCursor cursor(tensor.type.layout, box);
  return ReadElements(tensor, cursor, cursor.remaining(), bytes);
}

absl::Status ReadChunks(const Tensor& tensor, ChunkSink sink) {
  if (const std::optional<std::string_view> all = BytesInPlace(tensor)) {
    for (size_t start = 0; start < all->size(); start += kChunkBytes) {
      RETURN_IF_ERROR(sink(absl::MakeCordFromExternal(all->substr(start, kChunkBytes),
                                                      [storage = tensor.storage] {})));
    }
    return absl::OkStatus();
  }
  RunCursor cursor(tensor.type.layout, Box::Whole(tensor.type.layout));
  while (cursor.remaining() > 0) {
    const int64_t count = std::min(cursor.remaining(), ChunkElementsOf(tensor.type.dtype));
    const auto bytes = std::make_shared<std::string>();
    RETURN_IF_ERROR(ReadElements(tensor, cursor, count, *bytes));
    RETURN_IF_ERROR(sink(absl::MakeCordFromExternal(*bytes, [bytes] {})));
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

absl::Status TensorWriter::Append(const absl::Cord& bytes) {
  // Each write to such memory has a cost of its own.
  if (tensor_.storage->memory->is_remote() && !bytes.TryFlat()) return Append(std::string(bytes));
  for (const std::string_view part : bytes.Chunks()) RETURN_IF_ERROR(Append(part));
  return absl::OkStatus();
}

absl::Status TensorWriter::Finish() const {
  return received_bytes_ == expected_bytes_ ? absl::OkStatus() : WrongSize("only");
}

absl::Status TensorWriter::WriteElements(std::string_view bytes) {
  const int bits = BitsOf(tensor_.type.dtype);
  const int64_t count = std::min(cursor_.remaining(), std::ssize(bytes) * 8 / bits);
  const auto* packed = reinterpret_cast<const std::byte*>(bytes.data());
  Memory& memory = *tensor_.storage->memory;
  if (!NeedsMirror(memory, bits, cursor_, count)) {
    return WriteRuns(memory, bits, cursor_, packed, 0, count);
  }
  for (int64_t index = 0; index < count;) {
    Mirror mirror(memory.size(), bits, cursor_, count - index);
    RETURN_IF_ERROR(mirror.Fetch(memory));
    RETURN_IF_ERROR(WriteRuns(mirror, bits, cursor_, packed, index, index + mirror.elements()));
    RETURN_IF_ERROR(mirror.Flush(memory));
    index += mirror.elements();
  }
  return absl::OkStatus();
}

absl::Status TensorWriter::WrongSize(std::string_view bound) const {
  return Invalid("%s is %v of shape [%s], which takes %d bytes, but its data has %s %d", name_,
                 tensor_.type.dtype, absl::StrJoin(tensor_.type.layout.shape(), ", "),
                 expected_bytes_, bound, received_bytes_);
}

}  // namespace tilepool
