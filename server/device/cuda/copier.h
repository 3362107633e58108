// Moves bytes between a GPU and the buffers that its worker shares with the server.

#ifndef SERVER_DEVICE_CUDA_COPIER_H_
#define SERVER_DEVICE_CUDA_COPIER_H_

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/cuda/context.h"
#include "server/device/link/questions.h"
#include "server/device/link/shared_memory.h"

namespace tilepool {

// Copies are in the order of one stream. Each lane may be used by one thread at a time.
class Copier {
 public:
  // `stream` and `shared` must outlive it.
  static absl::StatusOr<std::unique_ptr<Copier>> Make(std::shared_ptr<const Context> context,
                                                      CUstream stream, SharedMemory& shared);

  // The ranges count from `base`. AskCopy says what holds once this returns.
  absl::Status Copy(size_t lane, const AskCopy& copy, CUdeviceptr base);

 private:
  Copier(std::shared_ptr<const Context> context, CUstream stream, SharedMemory& shared)
      : context_(std::move(context)), stream_(stream), shared_(shared) {}

  absl::Status Queue(bool uploads, CUdeviceptr base, absl::Span<const ByteRange> ranges,
                     std::byte* host);

  const std::shared_ptr<const Context> context_;
  CUstream stream_;
  SharedMemory& shared_;
  Owned<void*> pinned_;
  // After the last copy that uses each buffer.
  std::array<std::array<Owned<CUevent>, SharedMemory::kBuffersInLane>, SharedMemory::kLanes>
      copied_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_COPIER_H_
