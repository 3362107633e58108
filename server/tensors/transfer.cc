#include "server/tensors/transfer.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "server/tensors/mirror.h"
#include "server/tensors/run_copy.h"

namespace tilepool {
namespace {

// Plain bytes, if there are this few, cost less than the call that carries them.
constexpr int64_t kUnscheduledBytes = int64_t{64} << 10;

// The elements in one step of a transfer. On the host they take well under a millisecond, however
// they lie. Remote memory gets more, because each step fetches whole pages over the bus.
constexpr int64_t kHostStep = int64_t{1} << 14;
constexpr int64_t kRemoteStep = int64_t{1} << 18;

// Whether the next `count` elements would otherwise take many trips over a bus.
bool NeedsMirror(const Memory& memory, int bits, const RunCursor& cursor, int64_t count) {
  if (!memory.is_remote() || count == 0) return false;
  const Run run = RunCursor(cursor).Next(count);
  return run.count < count || run.stride != 1 || run.position * bits % 8 != 0;
}

// In all four, the next elements of `cursor` are those from `index` to `end` of `packed`.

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

absl::Status ReadElements(const Tensor& tensor, RunCursor& cursor, std::byte* packed, int64_t index,
                          int64_t end) {
  const int bits = BitsOf(tensor.type.dtype);
  const Memory& memory = *tensor.storage->memory;
  if (!NeedsMirror(memory, bits, cursor, end - index)) {
    return ReadRuns(memory, bits, cursor, packed, index, end);
  }
  while (index < end) {
    Mirror mirror(memory.size(), bits, cursor, end - index);
    RETURN_IF_ERROR(mirror.Fetch(memory));
    RETURN_IF_ERROR(ReadRuns(mirror, bits, cursor, packed, index, index + mirror.elements()));
    index += mirror.elements();
  }
  return absl::OkStatus();
}

absl::Status WriteElements(const Tensor& tensor, RunCursor& cursor, const std::byte* packed,
                           int64_t index, int64_t end) {
  const int bits = BitsOf(tensor.type.dtype);
  Memory& memory = *tensor.storage->memory;
  if (!NeedsMirror(memory, bits, cursor, end - index)) {
    return WriteRuns(memory, bits, cursor, packed, index, end);
  }
  while (index < end) {
    Mirror mirror(memory.size(), bits, cursor, end - index);
    RETURN_IF_ERROR(mirror.Fetch(memory));
    RETURN_IF_ERROR(WriteRuns(mirror, bits, cursor, packed, index, index + mirror.elements()));
    RETURN_IF_ERROR(mirror.Flush(memory));
    index += mirror.elements();
  }
  return absl::OkStatus();
}

Scheduler::Account& AccountOf(const Tensor& tensor) { return tensor.storage->allotment.account(); }

int64_t StepOf(const Tensor& tensor) {
  return tensor.storage->memory->is_remote() ? kRemoteStep : kHostStep;
}

// Whether the tensor's bytes lie just as they travel, so that nothing has to be rearranged.
bool IsPlain(const Tensor& tensor) {
  const auto& [dtype, layout] = tensor.type;
  return layout.IsDense() && layout.offset() * BitsOf(dtype) % 8 == 0;
}

// Moves at most a message's worth of a plain tensor. A GPU does that while it runs kernels.
absl::Status MovePlain(const Tensor& tensor, int64_t bytes, absl::FunctionRef<absl::Status()> move,
                       StillWanted still_wanted) {
  return bytes <= kUnscheduledBytes ? move() : AccountOf(tensor).TransferBeside(move, still_wanted);
}

// Reads the next `count` elements of `cursor`.
absl::Status ReadNext(const Tensor& tensor, RunCursor& cursor, int64_t count, std::string& bytes,
                      StillWanted still_wanted) {
  bytes.resize(BytesOf(tensor.type.dtype, count));
  if (!bytes.empty()) bytes.back() = 0;  // For the spare bits.
  const auto read = [&](int64_t begin, int64_t end) {
    return ReadElements(tensor, cursor, reinterpret_cast<std::byte*>(bytes.data()), begin, end);
  };
  if (IsPlain(tensor)) {
    return MovePlain(tensor, std::ssize(bytes), [&] { return read(0, count); }, still_wanted);
  }
  return AccountOf(tensor).TransferInTurns(count, StepOf(tensor), read, still_wanted);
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

absl::Status ReadBox(const Tensor& tensor, const Box& box, std::string& bytes,
                     StillWanted still_wanted) {
  RunCursor cursor(tensor.type.layout, box);
  return ReadNext(tensor, cursor, cursor.remaining(), bytes, still_wanted);
}

absl::Status ReadChunks(const Tensor& tensor, ChunkSink sink, StillWanted still_wanted) {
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
    RETURN_IF_ERROR(ReadNext(tensor, cursor, count, *bytes, still_wanted));
    RETURN_IF_ERROR(sink(absl::MakeCordFromExternal(*bytes, [bytes] {})));
  }
  return absl::OkStatus();
}

absl::Status CopyElements(const Tensor& source, const Tensor& target, StillWanted still_wanted) {
  if (&AccountOf(source) != &AccountOf(target)) {
    // A chunk at a time, so that it never holds one device while it waits for the other.
    TensorWriter writer(target, "the copy");
    const auto write = [&](const absl::Cord& bytes) {
      RETURN_IF_ERROR(still_wanted());
      return writer.Append(bytes, still_wanted);
    };
    return ReadChunks(source, write, still_wanted);
  }
  const Box whole = Box::Whole(source.type.layout);
  RunCursor from(source.type.layout, whole);
  RunCursor to(target.type.layout, whole);
  const int64_t count = whole.ElementCount();
  const std::optional<std::string_view> in_place = BytesInPlace(source);
  std::vector<std::byte> packed(
      in_place ? 0 : BytesOf(source.type.dtype, std::min(count, StepOf(source))));
  const auto copy = [&](int64_t begin, int64_t end) {
    if (in_place) {
      return WriteElements(target, to, reinterpret_cast<const std::byte*>(in_place->data()), begin,
                           end);
    }
    RETURN_IF_ERROR(ReadElements(source, from, packed.data(), 0, end - begin));
    return WriteElements(target, to, packed.data(), 0, end - begin);
  };
  return AccountOf(source).TransferInTurns(count, StepOf(source), copy, still_wanted);
}

TensorWriter::TensorWriter(const Tensor& tensor, std::string_view name)
    : tensor_(tensor),
      name_(name),
      cursor_(tensor.type.layout, Box::Whole(tensor.type.layout)),
      expected_bytes_(BytesOf(tensor.type.dtype, cursor_.remaining())) {}

absl::Status TensorWriter::Append(std::string_view bytes, StillWanted still_wanted) {
  if (IsPlain(tensor_)) {
    return MovePlain(tensor_, std::ssize(bytes), [&] { return Write(bytes); }, still_wanted);
  }
  const auto write = [&](int64_t begin, int64_t end) {
    return Write(bytes.substr(begin, end - begin));
  };
  const int64_t step = BytesOf(tensor_.type.dtype, StepOf(tensor_));
  return AccountOf(tensor_).TransferInTurns(std::ssize(bytes), step, write, still_wanted);
}

absl::Status TensorWriter::Append(const absl::Cord& bytes, StillWanted still_wanted) {
  if (const auto flat = bytes.TryFlat()) return Append(*flat, still_wanted);
  // Otherwise each part would take a turn, or a trip over the bus, of its own.
  if (!IsPlain(tensor_) || tensor_.storage->memory->is_remote()) {
    return Append(std::string(bytes), still_wanted);
  }
  const auto write = [&] {
    for (const std::string_view part : bytes.Chunks()) RETURN_IF_ERROR(Write(part));
    return absl::OkStatus();
  };
  return MovePlain(tensor_, std::ssize(bytes), write, still_wanted);
}

absl::Status TensorWriter::Finish() const {
  return received_bytes_ == expected_bytes_ ? absl::OkStatus() : WrongSize("only");
}

absl::Status TensorWriter::Write(std::string_view bytes) {
  received_bytes_ += std::ssize(bytes);
  if (received_bytes_ > expected_bytes_) return WrongSize("at least");
  const size_t element_bytes = BytesOf(tensor_.type.dtype, 1);
  if (!partial_element_.empty()) {
    const std::string_view more = bytes.substr(0, element_bytes - partial_element_.size());
    partial_element_ += more;
    if (partial_element_.size() < element_bytes) return absl::OkStatus();
    RETURN_IF_ERROR(WriteWhole(partial_element_));
    bytes.remove_prefix(more.size());
  }
  partial_element_ = bytes.substr(bytes.size() - (bytes.size() % element_bytes));
  return WriteWhole(bytes);
}

absl::Status TensorWriter::WriteWhole(std::string_view bytes) {
  const int64_t count =
      std::min(cursor_.remaining(), std::ssize(bytes) * 8 / BitsOf(tensor_.type.dtype));
  return WriteElements(tensor_, cursor_, reinterpret_cast<const std::byte*>(bytes.data()), 0,
                       count);
}

absl::Status TensorWriter::WrongSize(std::string_view bound) const {
  return Invalid("%s is %v of shape [%s], which takes %d bytes, but its data has %s %d", name_,
                 tensor_.type.dtype, absl::StrJoin(tensor_.type.layout.shape(), ", "),
                 expected_bytes_, bound, received_bytes_);
}

}  // namespace tilepool
