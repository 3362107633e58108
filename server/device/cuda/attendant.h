// Answers the server's questions about one GPU. server/device/link/questions.h documents them.

#ifndef SERVER_DEVICE_CUDA_ATTENDANT_H_
#define SERVER_DEVICE_CUDA_ATTENDANT_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/cuda/copier.h"
#include "server/device/cuda/cuda_allocator.h"
#include "server/device/cuda/kernel_queue.h"
#include "server/device/link/questions.h"
#include "server/device/link/shared_memory.h"

namespace tilepool {

// Thread-safe, with one thread for each lane. The server sends one slice at a time, and releases
// nothing that a question under way uses.
class Attendant {
 public:
  Attendant(SharedMemory& shared, Driver::Listener listener)
      : shared_(shared), listener_(std::move(listener)) {}

  void Release(absl::Span<const WorkerId> ids);

  absl::StatusOr<AskDescribe::Answer> Answer(AskDescribe question, size_t lane);
  absl::StatusOr<AskOpen::Answer> Answer(const AskOpen& question, size_t lane);
  absl::StatusOr<std::monostate> Answer(AskAllocate question, size_t lane);
  absl::StatusOr<std::monostate> Answer(AskZero question, size_t lane);
  absl::StatusOr<std::monostate> Answer(const AskCopy& question, size_t lane);
  absl::StatusOr<std::monostate> Answer(AskLoad question, size_t lane);
  absl::StatusOr<AskSlice::Answer> Answer(const AskSlice& question, size_t lane);

 private:
  using Allocation = CudaAllocator::Allocation;

  // A launch, and all that its bindings point to.
  struct Running {
    std::shared_ptr<const Runnable> program;
    std::vector<uintptr_t> addresses;
    std::vector<Input> inputs;
    std::unique_ptr<Launch> launch;
  };

  using Thing = std::variant<std::shared_ptr<Allocation>, std::shared_ptr<const Runnable>,
                             std::shared_ptr<Running>>;

  // UNAVAILABLE for what an earlier worker was given.
  template <typename Kind>
  absl::StatusOr<std::shared_ptr<Kind>> Find(WorkerId id);
  void Keep(WorkerId id, Thing thing);
  absl::StatusOr<uintptr_t> AddressOf(WorkerId memory);
  absl::StatusOr<std::shared_ptr<const CudaModule>> ModuleOf(const KernelImage& image);
  absl::Status Start(WorkerId id, const LaunchStart& start);

  SharedMemory& shared_;
  const Driver::Listener listener_;

  // The first two questions set these.
  std::shared_ptr<const Driver> driver_;
  CUdevice device_ = 0;
  Gpu gpu_;
  std::shared_ptr<const Context> context_;
  std::unique_ptr<CudaAllocator> allocator_;
  std::unique_ptr<Copier> copier_;
  std::unique_ptr<KernelQueue> queue_;

  std::mutex mutex_;  // Guards all that follows.
  absl::flat_hash_map<WorkerId, Thing> things_;
  absl::flat_hash_map<WorkerId, std::weak_ptr<const CudaModule>> modules_;  // Programs share them.
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_ATTENDANT_H_
