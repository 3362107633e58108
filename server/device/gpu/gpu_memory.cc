#include "server/device/gpu/gpu_memory.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

namespace tilepool {
namespace {

// As much of some ranges as one buffer holds.
struct Batch {
  AskCopy copy;
  int64_t bytes = 0;
};

absl::InlinedVector<Batch, 2> BatchesOf(WorkerId memory, bool uploads,
                                        absl::Span<const ByteRange> ranges) {
  absl::InlinedVector<Batch, 2> batches;
  for (ByteRange rest : ranges) {
    while (rest.size > 0) {
      if (batches.empty() || batches.back().bytes == SharedMemory::kBufferBytes)
        batches.push_back({.copy = {.memory = memory, .uploads = uploads}});
      Batch& batch = batches.back();
      const int64_t size = std::min(rest.size, SharedMemory::kBufferBytes - batch.bytes);
      batch.copy.ranges.push_back({.offset = rest.offset, .size = size});
      batch.bytes += size;
      rest = {.offset = rest.offset + size, .size = rest.size - size};
    }
  }
  return batches;
}

class GpuMemory final : public Memory {
 public:
  GpuMemory(std::shared_ptr<Worker> worker, WorkerId id, int64_t size)
      : worker_(std::move(worker)), id_(id), size_(size) {}
  GpuMemory(const GpuMemory&) = delete;
  GpuMemory& operator=(const GpuMemory&) = delete;
  ~GpuMemory() override {
    if (const std::optional<WorkerId> id = worker_->spares().Offer(id_, size_))
      worker_->Release(*id);
  }

  [[nodiscard]] int64_t size() const override { return size_; }
  [[nodiscard]] uintptr_t address() const override { return id_; }
  [[nodiscard]] bool is_remote() const override { return true; }

  [[nodiscard]] std::optional<std::string> loss() const override {
    return worker_->has_ended() ? std::optional(worker_->fate()) : std::nullopt;
  }

  absl::Status Write(int64_t offset, absl::Span<const std::byte> bytes) override {
    return Scatter({{.offset = offset, .size = std::ssize(bytes)}}, bytes.data());
  }

  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const override {
    return Gather({{.offset = offset, .size = std::ssize(bytes)}}, bytes.data());
  }

  absl::Status Zero(int64_t offset, int64_t count) override {
    if (count == 0) return absl::OkStatus();
    return worker_->Ask(AskZero{.memory = id_, .range = {.offset = offset, .size = count}})
        .status();
  }

  // Returns once the bytes are queued, so the next can be received while these cross the bus.
  absl::Status Scatter(absl::Span<const ByteRange> ranges, const std::byte* bytes) override {
    auto batches = BatchesOf(id_, /*uploads=*/true, ranges);
    if (batches.empty()) return absl::OkStatus();
    Worker::Lane lane(*worker_);
    for (Batch& batch : batches) {
      batch.copy.buffer = lane.next_buffer();
      std::memcpy(lane.bytes_of(batch.copy.buffer), bytes, batch.bytes);
      bytes += batch.bytes;
      if (&batch != batches.data()) RETURN_IF_ERROR(lane.Receive<AskCopy>().status());
      RETURN_IF_ERROR(lane.SendCopy(batch.copy, batch.bytes));
    }
    return lane.Receive<AskCopy>().status();
  }

  absl::Status Gather(absl::Span<const ByteRange> ranges, std::byte* bytes) const override {
    auto batches = BatchesOf(id_, /*uploads=*/false, ranges);
    if (batches.empty()) return absl::OkStatus();
    Worker::Lane lane(*worker_);
    const auto ask = [&](Batch& batch) {
      batch.copy.buffer = lane.next_buffer();
      return lane.SendCopy(batch.copy, batch.bytes);
    };
    RETURN_IF_ERROR(ask(batches.front()));
    for (size_t i = 0; i < batches.size(); ++i) {
      RETURN_IF_ERROR(lane.Receive<AskCopy>().status());
      if (i + 1 < batches.size()) RETURN_IF_ERROR(ask(batches[i + 1]));
      std::memcpy(bytes, lane.bytes_of(batches[i].copy.buffer), batches[i].bytes);
      bytes += batches[i].bytes;
    }
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<Worker> worker_;
  const WorkerId id_;
  const int64_t size_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Memory>> AllocateOn(std::shared_ptr<Worker> worker, int64_t bytes) {
  if (const std::optional<WorkerId> spare = worker->spares().Take(bytes))
    return std::make_unique<GpuMemory>(std::move(worker), *spare, bytes);
  const WorkerId id = NewWorkerId();
  RETURN_IF_ERROR(worker->Ask(AskAllocate{.memory = id, .bytes = bytes}).status());
  return std::make_unique<GpuMemory>(std::move(worker), id, bytes);
}

}  // namespace tilepool
