// Moves bytes between the host and a GPU, through pinned buffers.

#ifndef SERVER_DEVICE_CUDA_COPIER_H_
#define SERVER_DEVICE_CUDA_COPIER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/cuda/context.h"
#include "server/device/device.h"

namespace tilepool {

// Thread-safe. Copies are in the order of one stream. Each takes a **lane** of two buffers, so that
// the host works on one while the bus works on the other.
//
// `ranges` count from `base`, and on the host their bytes lie end to end.
class Copier {
 public:
  static constexpr int64_t kBufferBytes = int64_t{512} << 10;
  static constexpr size_t kLanes = 8;

  // `stream` must outlive it.
  static absl::StatusOr<std::unique_ptr<Copier>> Make(std::shared_ptr<const Context> context,
                                                      CUstream stream);

  // Returns once the bytes are queued, so the next can be received while these cross the bus.
  absl::Status Upload(const std::byte* bytes, CUdeviceptr base, absl::Span<const ByteRange> ranges);

  absl::Status Download(CUdeviceptr base, absl::Span<const ByteRange> ranges, std::byte* bytes);

 private:
  struct Buffer {
    std::byte* bytes = nullptr;
    Owned<CUevent> copied;  // After the last copy that uses it.
  };

  struct Lane {
    std::mutex mutex;
    std::array<Buffer, 2> buffers;
  };

  Copier(std::shared_ptr<const Context> context, CUstream stream)
      : context_(std::move(context)), stream_(stream) {}

  // Queues the copies between `ranges` and `buffer`, which they must fit.
  absl::Status Queue(bool uploads, CUdeviceptr base, absl::Span<const ByteRange> ranges,
                     const Buffer& buffer);

  const std::shared_ptr<const Context> context_;
  CUstream stream_;
  Owned<void*> pinned_;
  std::array<Lane, kLanes> lanes_;
  std::atomic<size_t> next_lane_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_COPIER_H_
