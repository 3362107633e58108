#include "server/device/host/host_allocator.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/str_format.h"

namespace tilepool {
namespace {

constexpr size_t kAlignment = BlockPool::kAlignment;

class HostMemory : public Memory {
 public:
  HostMemory(std::byte* data, int64_t size) : data_(data), size_(size) {}

  [[nodiscard]] int64_t size() const final { return size_; }
  [[nodiscard]] uintptr_t address() const final { return reinterpret_cast<uintptr_t>(data_); }

  absl::Status Write(int64_t offset, absl::Span<const std::byte> bytes) final {
    std::ranges::copy(bytes, data_ + offset);
    return absl::OkStatus();
  }

  absl::Status Read(int64_t offset, absl::Span<std::byte> bytes) const final {
    std::copy_n(data_ + offset, bytes.size(), bytes.data());
    return absl::OkStatus();
  }

  absl::Status Zero(int64_t offset, int64_t count) final {
    std::fill_n(data_ + offset, count, std::byte{0});
    return absl::OkStatus();
  }

 private:
  std::byte* const data_;
  const int64_t size_;
};

// Aligns inside a plain allocation, which is several times faster than asking for an aligned one.
class SmallMemory final : public HostMemory {
 public:
  SmallMemory(std::byte* allocation, int64_t size)
      : HostMemory(allocation + (-reinterpret_cast<uintptr_t>(allocation) % kAlignment), size),
        allocation_(allocation) {}
  ~SmallMemory() override { std::free(allocation_); }

 private:
  void* const allocation_;
};

class LargeMemory final : public HostMemory {
 public:
  LargeMemory(BlockPool& pool, BlockPool::Block block, int64_t size)
      : HostMemory(block.data(), size), pool_(pool), block_(block) {}
  ~LargeMemory() override { pool_.GiveBack(block_); }

 private:
  BlockPool& pool_;
  const BlockPool::Block block_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Memory>> HostAllocator::Allocate(int64_t bytes) {
  const auto size = static_cast<size_t>(bytes);
  if (size < BlockPool::kLeastBytes) {
    if (void* allocation = std::malloc(size + kAlignment - 1)) {
      return std::make_unique<SmallMemory>(static_cast<std::byte*>(allocation), bytes);
    }
  } else if (const std::optional<BlockPool::Block> block = large_blocks_.Take(size)) {
    return std::make_unique<LargeMemory>(large_blocks_, *block, bytes);
  }
  return absl::ResourceExhaustedError(
      absl::StrFormat("the system refused %d bytes of memory", bytes));
}

}  // namespace tilepool
