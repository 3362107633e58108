#include "server/device/cuda/cuda_allocator.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr int64_t kMostMarginBytes = int64_t{1} << 30;
constexpr int64_t kLineBytes = 16;  // The most that a thread loads at once.
constexpr int kMostSpares = 16;
constexpr int64_t kLargestSpare = int64_t{32} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<CudaAllocator>> CudaAllocator::Make(
    std::shared_ptr<const Context> context) {
  std::unique_ptr<CudaAllocator> allocator(new CudaAllocator(std::move(context)));
  RETURN_IF_ERROR(allocator->Open());
  return allocator;
}

absl::Status CudaAllocator::Open() {
  const Driver& driver = context_->driver();
  RETURN_IF_ERROR(context_->Enter());
  ASSIGN_OR_RETURN(stream_, context_->MakeStream());

  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context_->device();
  CUmemoryPool pool = nullptr;
  RETURN_IF_ERROR(driver.cuMemPoolCreate(&pool, &properties));
  pool_ = context_->Own(pool, driver.cuMemPoolDestroy);

  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(driver.cuMemGetInfo(&free, &total));
  capacity_ = static_cast<int64_t>(free);
  capacity_ -= std::min(capacity_ / 16, kMostMarginBytes);
  // By default a pool unmaps all that is free at every wait, and each request would map it again.
  cuuint64_t kept = capacity_;
  return driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
}

absl::StatusOr<std::unique_ptr<CudaAllocator::Allocation>> CudaAllocator::Allocate(int64_t bytes) {
  if (const std::optional<CUdeviceptr> spare = TakeSpare(bytes))
    return std::make_unique<Allocation>(*this, *spare, bytes);
  const Driver& driver = context_->driver();
  RETURN_IF_ERROR(context_->Enter());
  CUdeviceptr address = 0;
  const auto allocate = [&] {
    const int64_t whole_lines = RoundUp(std::max<int64_t>(bytes, 1), kLineBytes);
    return driver.cuMemAllocFromPoolAsync(&address, whole_lines, pool_.get(), stream());
  };
  absl::Status status = allocate();
  if (absl::IsResourceExhausted(status)) {
    FreeSpares();
    // What the pool holds may be in pieces that are too small.
    context_->Await(stream());
    RETURN_IF_ERROR(driver.cuMemPoolTrimTo(pool_.get(), 0));
    status = allocate();
  }
  if (absl::IsResourceExhausted(status)) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the driver has no room for %d more bytes on the GPU: another process may be using it",
        bytes));
  }
  RETURN_IF_ERROR(status);
  return std::make_unique<Allocation>(*this, address, bytes);
}

absl::Status CudaAllocator::Zero(const Allocation& memory, ByteRange range) const {
  RETURN_IF_ERROR(context_->Enter());
  return context_->driver().cuMemsetD8Async(memory.address() + range.offset, 0, range.size,
                                            stream());
}

void CudaAllocator::KeepNextFreed() {
  const std::scoped_lock lock(mutex_);
  to_keep_ = kMostSpares;
}

// The lowest address, so that the order in which they were freed does not matter.
std::optional<CUdeviceptr> CudaAllocator::TakeSpare(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto best = std::ranges::min_element(spares_, {}, [&](const Spare& spare) {
    return std::pair(spare.bytes != bytes, spare.address);
  });
  if (best == spares_.end() || best->bytes != bytes) return std::nullopt;
  const CUdeviceptr address = best->address;
  spares_.erase(best);
  return address;
}

void CudaAllocator::Release(Spare freed) {
  {
    const std::scoped_lock lock(mutex_);
    if (to_keep_ > 0 && freed.bytes <= kLargestSpare) {
      --to_keep_;
      spares_.push_back(freed);
      if (spares_.size() <= kMostSpares) return;
      freed = spares_.front();
      spares_.pop_front();
    }
  }
  Free(freed.address);
}

void CudaAllocator::Free(CUdeviceptr address) const {
  const Driver& driver = context_->driver();
  const absl::Status entered = context_->Enter();
  driver.Log(entered.ok() ? driver.cuMemFreeAsync(address, stream()) : entered);
}

void CudaAllocator::FreeSpares() {
  const std::scoped_lock lock(mutex_);
  for (const Spare& spare : std::exchange(spares_, {})) Free(spare.address);
}

}  // namespace tilepool
