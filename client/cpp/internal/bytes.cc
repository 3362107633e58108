#include "client/cpp/internal/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tilepool::client::internal {
namespace {

// Faults on small pages would take longer than the transfer itself.
void AskForHugePages(std::span<std::byte> bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes.size() < 2 * kHugePage) return;
  bytes = bytes.subspan(-reinterpret_cast<uintptr_t>(bytes.data()) % kHugePage);
  madvise(bytes.data(), bytes.size() / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

absl::StatusOr<int64_t> WireBytes(Dtype dtype, const Shape& shape) {
  int64_t bits = absl::c_linear_search(shape, 0) ? 0 : Bits(dtype);
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bits, extent, &bits)) {
      return absl::InvalidArgumentError(absl::StrCat("the shape [", absl::StrJoin(shape, ", "),
                                                     "] has a negative extent, or is too large"));
    }
  }
  return (bits / 8) + (bits % 8 == 0 ? 0 : 1);
}

absl::Status Describe(const Array& array, std::string_view name, v1::Array& message) {
  const absl::StatusOr<int64_t> size = WireBytes(array.dtype(), array.shape());
  if (!size.ok()) return size.status();
  if (std::cmp_not_equal(*size, array.bytes().size())) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is ", Name(array.dtype()), "[", absl::StrJoin(array.shape(), ", "),
                     "], which takes ", *size, " bytes, but it has ", array.bytes().size()));
  }
  message.set_dtype(static_cast<v1::Dtype>(array.dtype()));
  message.mutable_shape()->Assign(array.shape().begin(), array.shape().end());
  return absl::OkStatus();
}

std::string_view DataOf(const Array& array) {
  return {reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size()};
}

bool SendChunks(std::string_view data, absl::FunctionRef<bool(const absl::Cord&)> send) {
  for (size_t start = 0; start < data.size(); start += kChunkBytes) {
    const auto copy = std::make_shared<const std::string>(data.substr(start, kChunkBytes));
    if (!send(absl::MakeCordFromExternal(*copy, [copy] {}))) return false;
  }
  return true;
}

absl::StatusOr<Assembly> Assembly::Start(Dtype dtype, Shape shape) {
  const absl::StatusOr<int64_t> size = WireBytes(dtype, shape);
  if (!size.ok()) return size.status();
  // Uninitialized, aligned for every dtype, and null where operator new would throw.
  const std::shared_ptr<void> owner(std::malloc(std::max<int64_t>(*size, 1)), std::free);
  if (owner == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the client cannot allocate ", *size, " bytes for an array"));
  }
  const std::span bytes(static_cast<std::byte*>(owner.get()), *size);
  AskForHugePages(bytes);
  return Assembly(Array::FromBytes(dtype, std::move(shape), bytes, owner), bytes);
}

absl::StatusOr<Assembly> Assembly::Start(const v1::Array& message) {
  absl::StatusOr<Assembly> assembly = Start(static_cast<Dtype>(message.dtype()),
                                            Shape(message.shape().begin(), message.shape().end()));
  if (!assembly.ok()) return assembly;
  if (absl::Status status = assembly->Add(message.data()); !status.ok()) return status;
  return assembly;
}

absl::Status Assembly::Add(std::string_view data) {
  if (data.size() > unfilled_.size()) {
    return absl::DataLossError("the server sent more than an array holds");
  }
  if (array_.dtype() == Dtype::kBool) {
    // Any byte but 0 is true on the wire, while C++ counts on 1.
    std::ranges::transform(data, unfilled_.begin(),
                           [](char byte) { return static_cast<std::byte>(byte != 0); });
  } else {
    std::ranges::copy(std::as_bytes(std::span(data)), unfilled_.begin());
  }
  unfilled_ = unfilled_.subspan(data.size());
  return absl::OkStatus();
}

absl::Status Assembly::Add(const absl::Cord& data) {
  absl::Status status;
  for (const std::string_view part : data.Chunks()) status.Update(Add(part));
  return status;
}

absl::StatusOr<Array> Assembly::Finish() const {
  if (!unfilled_.empty()) return absl::DataLossError("the server sent only part of an array");
  return array_;
}

absl::StatusOr<Array> FromMessage(const v1::Array& message) {
  const absl::StatusOr<Assembly> assembly = Assembly::Start(message);
  if (!assembly.ok()) return assembly.status();
  return assembly->Finish();
}

}  // namespace tilepool::client::internal
