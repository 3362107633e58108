#include "server/device/cuda/copier.h"

#include <algorithm>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "core/status.h"

namespace tilepool {
namespace {

// The widest that every supported GPU takes.
constexpr int64_t kMostPitch = (int64_t{1} << 31) - 1;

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

// Ranges of one size, evenly spaced, which one call can copy.
struct Rows {
  int64_t count = 1;
  int64_t pitch = 0;
};

Rows LeadingRowsOf(absl::Span<const ByteRange> ranges) {
  const auto [offset, size] = ranges.front();
  Rows rows{.pitch = ranges.size() > 1 ? ranges[1].offset - offset : 0};
  if (rows.pitch < size || rows.pitch > kMostPitch) return rows;
  while (rows.count < std::ssize(ranges) && ranges[rows.count].size == size &&
         ranges[rows.count].offset == offset + (rows.count * rows.pitch)) {
    ++rows.count;
  }
  return rows;
}

CUDA_MEMCPY2D CopyOfRows(bool uploads, CUdeviceptr device, std::byte* host, size_t width,
                         Rows rows) {
  CUDA_MEMCPY2D copy{.srcMemoryType = uploads ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                     .dstMemoryType = uploads ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                     .WidthInBytes = width,
                     .Height = static_cast<size_t>(rows.count)};
  if (uploads) {
    copy.srcHost = host;
    copy.dstDevice = device;
  } else {
    copy.srcDevice = device;
    copy.dstHost = host;
  }
  copy.srcPitch = uploads ? width : rows.pitch;
  copy.dstPitch = uploads ? rows.pitch : width;
  return copy;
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
  while (status.ok() && !ranges.empty()) {
    const auto [offset, size] = ranges.front();
    const Rows rows = LeadingRowsOf(ranges);
    if (rows.count > 1) {
      const CUDA_MEMCPY2D copy = CopyOfRows(uploads, base + offset, host, size, rows);
      status = driver.cuMemcpy2DAsync(&copy, stream_);
    } else {
      status = uploads ? driver.cuMemcpyHtoDAsync(base + offset, host, size, stream_)
                       : driver.cuMemcpyDtoHAsync(host, base + offset, size, stream_);
    }
    host += rows.count * size;
    ranges.remove_prefix(rows.count);
  }
  // Even after an error, for the copies before it are using the buffer.
  status.Update(driver.cuEventRecord(buffer.copied.get(), stream_));
  return status;
}

}  // namespace tilepool
