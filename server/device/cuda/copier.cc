#include "server/device/cuda/copier.h"

#include "core/status.h"

namespace tilepool {
namespace {

// The widest that every supported GPU takes.
constexpr int64_t kMostPitch = (int64_t{1} << 31) - 1;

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
                                                     CUstream stream, SharedMemory& shared) {
  std::unique_ptr<Copier> copier(new Copier(std::move(context), stream, shared));
  const Context& own = *copier->context_;
  RETURN_IF_ERROR(own.Enter());
  // Copies of memory that is not pinned are slower, but right.
  void* buffers = shared.buffers.data();
  const absl::Status pinned = own.driver().cuMemHostRegister(buffers, sizeof shared.buffers, 0);
  own.driver().Log(pinned);
  if (pinned.ok()) copier->pinned_ = own.Own(buffers, own.driver().cuMemHostUnregister);
  for (auto& lane : copier->copied_) {
    for (Owned<CUevent>& event : lane) {
      ASSIGN_OR_RETURN(event, own.MakeEvent(CU_EVENT_DISABLE_TIMING));
    }
  }
  return copier;
}

absl::Status Copier::Copy(size_t lane, const AskCopy& copy, CUdeviceptr base) {
  constexpr size_t kBuffers = SharedMemory::kBuffersInLane;
  RETURN_IF_ERROR(context_->Enter());
  absl::Status status =
      Queue(copy.uploads, base, copy.ranges, shared_.buffers[lane][copy.buffer].data());
  // Even after an error, for the copies before it are using the buffer.
  status.Update(context_->driver().cuEventRecord(copied_[lane][copy.buffer].get(), stream_));
  const size_t previous = (copy.buffer + kBuffers - 1) % kBuffers;
  context_->Await(copied_[lane][copy.uploads ? previous : copy.buffer].get());
  return status;
}

absl::Status Copier::Queue(bool uploads, CUdeviceptr base, absl::Span<const ByteRange> ranges,
                           std::byte* host) {
  const Driver& driver = context_->driver();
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
  return status;
}

}  // namespace tilepool
