#include "server/device/cuda/copier.h"

#include <algorithm>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "core/status.h"

namespace tilepool {
namespace {

// As much of some ranges as one buffer holds.
struct Load {
  absl::InlinedVector<ByteRange, 1> ranges;
  int64_t bytes = 0;
};

absl::InlinedVector<Load, 2> LoadsOf(absl::Span<const ByteRange> ranges) {
  absl::InlinedVector<Load, 2> loads;
  for (ByteRange rest : ranges) {
    while (rest.size > 0) {
      if (loads.empty() || loads.back().bytes == Copier::kBufferBytes) loads.emplace_back();
      Load& load = loads.back();
      const int64_t size = std::min(rest.size, Copier::kBufferBytes - load.bytes);
      load.ranges.push_back({.offset = rest.offset, .size = size});
      load.bytes += size;
      rest = {.offset = rest.offset + size, .size = rest.size - size};
    }
  }
  return loads;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Copier>> Copier::Make(std::shared_ptr<const Context> context,
                                                     CUstream stream) {
  std::unique_ptr<Copier> copier(new Copier(std::move(context), stream));
  RETURN_IF_ERROR(copier->context_->Enter());
  ASSIGN_OR_RETURN(copier->pinned_, copier->context_->AllocatePinned(kLanes * 2 * kBufferBytes));
  auto* bytes = static_cast<std::byte*>(copier->pinned_.get());
  for (Lane& lane : copier->lanes_) {
    for (Buffer& buffer : lane.buffers) {
      buffer.bytes = std::exchange(bytes, bytes + kBufferBytes);
      ASSIGN_OR_RETURN(buffer.copied, copier->context_->MakeEvent(CU_EVENT_DISABLE_TIMING));
    }
  }
  return copier;
}

absl::Status Copier::Upload(const std::byte* bytes, CUdeviceptr base,
                            absl::Span<const ByteRange> ranges) {
  RETURN_IF_ERROR(context_->Enter());
  Lane& lane = lanes_[next_lane_++ % kLanes];
  const std::scoped_lock lock(lane.mutex);
  size_t number = 0;
  for (const Load& load : LoadsOf(ranges)) {
    const Buffer& buffer = lane.buffers[number++ % 2];
    RETURN_IF_ERROR(context_->Await(buffer.copied.get()));
    std::memcpy(buffer.bytes, bytes, load.bytes);
    bytes += load.bytes;
    RETURN_IF_ERROR(Queue(true, base, load.ranges, buffer));
  }
  return absl::OkStatus();
}

absl::Status Copier::Download(CUdeviceptr base, absl::Span<const ByteRange> ranges,
                              std::byte* bytes) {
  RETURN_IF_ERROR(context_->Enter());
  Lane& lane = lanes_[next_lane_++ % kLanes];
  const std::scoped_lock lock(lane.mutex);
  const auto loads = LoadsOf(ranges);
  size_t queued = 0;
  for (size_t number = 0; number < loads.size(); ++number) {
    for (; queued < std::min(number + 2, loads.size()); ++queued) {
      RETURN_IF_ERROR(Queue(false, base, loads[queued].ranges, lane.buffers[queued % 2]));
    }
    const Buffer& buffer = lane.buffers[number % 2];
    RETURN_IF_ERROR(context_->Await(buffer.copied.get()));
    std::memcpy(bytes, buffer.bytes, loads[number].bytes);
    bytes += loads[number].bytes;
  }
  return absl::OkStatus();
}

absl::Status Copier::Queue(bool uploads, CUdeviceptr base, absl::Span<const ByteRange> ranges,
                           const Buffer& buffer) {
  const Driver& driver = context_->driver();
  std::byte* host = buffer.bytes;
  absl::Status status;
  for (; status.ok() && !ranges.empty(); ranges.remove_prefix(1)) {
    const auto [offset, size] = ranges.front();
    status = uploads ? driver.cuMemcpyHtoDAsync(base + offset, host, size, stream_)
                     : driver.cuMemcpyDtoHAsync(host, base + offset, size, stream_);
    host += size;
  }
  // Even after an error, for the copies before it are using the buffer.
  status.Update(driver.cuEventRecord(buffer.copied.get(), stream_));
  return status;
}

}  // namespace tilepool
