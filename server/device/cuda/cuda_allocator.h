// A GPU's memory.

#ifndef SERVER_DEVICE_CUDA_CUDA_ALLOCATOR_H_
#define SERVER_DEVICE_CUDA_CUDA_ALLOCATOR_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "server/device/cuda/context.h"
#include "server/device/device.h"

namespace tilepool {

// Thread-safe. It must outlive its memory.
//
// Allocations, transfers and frees are all in the order of one stream, so only a read waits.
// Kernels run on another stream, which must wait for this one before it uses memory, and must have
// finished before that memory is read, written or freed.
class CudaAllocator {
 public:
  class Allocation {
   public:
    Allocation(CudaAllocator& allocator, CUdeviceptr address, int64_t size)
        : allocator_(allocator), address_(address), size_(size) {}
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation() { allocator_.Release({.bytes = size_, .address = address_}); }

    [[nodiscard]] CUdeviceptr address() const { return address_; }

   private:
    CudaAllocator& allocator_;
    const CUdeviceptr address_;
    const int64_t size_;
  };

  static absl::StatusOr<std::unique_ptr<CudaAllocator>> Make(
      std::shared_ptr<const Context> context);

  CudaAllocator(const CudaAllocator&) = delete;
  CudaAllocator& operator=(const CudaAllocator&) = delete;
  ~CudaAllocator() { FreeSpares(); }

  // The address is a multiple of 256. Kernels may touch the rest of the 16 bytes that hold the
  // last.
  absl::StatusOr<std::unique_ptr<Allocation>> Allocate(int64_t bytes);

  absl::Status Zero(const Allocation& memory, ByteRange range) const;

  // Keeps the next few small allocations that are freed for the next of their sizes. A request that
  // keeps coming then has the same addresses each time, which the driver's pool does not promise.
  void KeepNextFreed();

  [[nodiscard]] CUstream stream() const { return stream_.get(); }

  // What was free at the start, less a margin for kernels' code and stacks.
  [[nodiscard]] int64_t capacity() const { return capacity_; }

 private:
  explicit CudaAllocator(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  struct Spare {
    int64_t bytes;
    CUdeviceptr address;
  };

  absl::Status Open();
  std::optional<CUdeviceptr> TakeSpare(int64_t bytes);
  void Release(Spare freed);
  void Free(CUdeviceptr address) const;
  void FreeSpares();

  const std::shared_ptr<const Context> context_;
  Owned<CUstream> stream_;
  Owned<CUmemoryPool> pool_;
  int64_t capacity_ = 0;

  std::mutex mutex_;          // Guards all that follows.
  std::deque<Spare> spares_;  // The oldest first.
  int to_keep_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CUDA_ALLOCATOR_H_
