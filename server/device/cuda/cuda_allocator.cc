#include "server/device/cuda/cuda_allocator.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/schedule/cuda/machine.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr int64_t kMostMarginBytes = int64_t{1} << 30;
constexpr int kMostSpares = 16;
constexpr int64_t kLargestSpare = int64_t{32} << 20;

}  // namespace

class CudaAllocator::Allocation final : public Memory {
 public:
  Allocation(CudaAllocator& allocator, CUdeviceptr address, int64_t size)
      : allocator_(allocator), context_(*allocator.context_), address_(address), size_(size) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  ~Allocation() override { allocator_.Release({.bytes = size_, .address = address_}); }

  [[nodiscard]] int64_t size() const override { return size_; }
  [[nodiscard]] uintptr_t address() const override { return address_; }
  [[nodiscard]] bool is_remote() const override { return true; }

  absl::Status Write(int64_t offset, absl::Span<const std::byte> bytes) override {
    return Scatter({{.offset = offset, .size = std::ssize(bytes)}}, bytes.data());
  }

  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const override {
    return Gather({{.offset = offset, .size = std::ssize(bytes)}}, bytes.data());
  }

  absl::Status Scatter(absl::Span<const ByteRange> ranges, const std::byte* bytes) override {
    return allocator_.copier_->Upload(bytes, address_, ranges);
  }

  absl::Status Gather(absl::Span<const ByteRange> ranges, std::byte* bytes) const override {
    return allocator_.copier_->Download(address_, ranges, bytes);
  }

  absl::Status Zero(int64_t offset, int64_t count) override {
    if (count == 0) return absl::OkStatus();
    RETURN_IF_ERROR(context_.Enter());
    return context_.driver().cuMemsetD8Async(address_ + offset, 0, count, allocator_.stream());
  }

 private:
  CudaAllocator& allocator_;
  const Context& context_;
  const CUdeviceptr address_;
  const int64_t size_;
};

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
  ASSIGN_OR_RETURN(copier_, Copier::Make(context_, stream()));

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

absl::StatusOr<std::unique_ptr<Memory>> CudaAllocator::Allocate(int64_t bytes) {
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
    RETURN_IF_ERROR(context_->Await(stream()));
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
