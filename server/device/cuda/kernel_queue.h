// The stream on which a GPU's kernels run.

#ifndef SERVER_DEVICE_CUDA_KERNEL_QUEUE_H_
#define SERVER_DEVICE_CUDA_KERNEL_QUEUE_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/device/cuda/context.h"
#include "server/device/cuda/cuda_allocator.h"
#include "server/device/cuda/graphs.h"
#include "server/device/cuda/kernel_call.h"
#include "server/device/cuda/spinner.h"

namespace tilepool {

// Used by one thread at a time: the one whose turn it is on the device.
class KernelQueue {
 public:
  static constexpr size_t kMostCalls = 1024;

  struct Outcome {
    double seconds;                // By the GPU's clock.
    absl::Span<const int> faults;  // For each call. They last until the next run.
  };

  // `allocator` must outlive it. A `spinner` runs before each run's clock starts. A run that
  // takes longer than `patience` has hung.
  static absl::StatusOr<std::unique_ptr<KernelQueue>> Make(std::shared_ptr<const Context> context,
                                                           CudaAllocator& allocator,
                                                           std::optional<Spinner> spinner,
                                                           std::chrono::milliseconds patience);

  [[nodiscard]] const Context& context() const { return *context_; }

  // Runs 1 to kMostCalls in order, and waits once. They begin after the allocations and transfers
  // that have been queued, if `after_transfers`. The calls after one that faults do nothing, and
  // repeat its fault. Nothing is still running when this returns.
  absl::StatusOr<Outcome> Run(absl::Span<KernelCall> calls, bool after_transfers);

 private:
  KernelQueue(std::shared_ptr<const Context> context, CudaAllocator& allocator,
              std::optional<Spinner> spinner, std::chrono::milliseconds patience)
      : context_(std::move(context)),
        allocator_(allocator),
        spinner_(std::move(spinner)),
        patience_(patience) {}

  absl::Status Queue(absl::Span<KernelCall> calls, bool after_transfers);
  void GiveAddresses(absl::Span<KernelCall> calls) const;
  // Moves the calls' scalars to the table on the device.
  absl::Status TableScalars(absl::Span<KernelCall> calls);
  absl::Status LaunchEach(absl::Span<KernelCall> calls) const;

  const std::shared_ptr<const Context> context_;
  CudaAllocator& allocator_;
  const std::optional<Spinner> spinner_;
  const std::chrono::milliseconds patience_;
  Owned<CUstream> stream_;
  Owned<CUevent> transferred_;
  Owned<CUevent> started_;
  Owned<CUevent> ended_;
  Graphs graphs_{context_};
  std::unique_ptr<CudaAllocator::Allocation> scalars_;
  Owned<void*> scalars_on_host_;
  std::unique_ptr<CudaAllocator::Allocation> tickets_;
  std::unique_ptr<CudaAllocator::Allocation> faults_;
  Owned<void*> faults_on_host_;
  bool faults_are_clear_ = false;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_KERNEL_QUEUE_H_
