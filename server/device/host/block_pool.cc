#include "server/device/host/block_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

namespace tilepool {
namespace {

using Block = BlockPool::Block;

// A multiple of every page size. Whole huge pages would waste up to half of a small block.
constexpr size_t kGranuleBytes = size_t{64} << 10;

void Unmap(Block block) {
  if (!block.empty()) munmap(block.data(), block.size());
}

std::optional<Block> Map(size_t bytes) {
  constexpr size_t kAlignment = BlockPool::kHugePageBytes;
  void* start =
      mmap(nullptr, bytes + kAlignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return std::nullopt;
  const Block mapped(static_cast<std::byte*>(start), bytes + kAlignment);
  const size_t skip = -reinterpret_cast<uintptr_t>(start) % kAlignment;
  Unmap(mapped.first(skip));
  Unmap(mapped.subspan(skip + bytes));
  const Block block = mapped.subspan(skip, bytes);
  madvise(block.data(), block.size(), MADV_HUGEPAGE);
  return block;
}

// Small blocks come from the heap, since a process may have only so many mappings.
std::optional<Block> Acquire(size_t bytes) {
  if (bytes >= BlockPool::kHugePageBytes) return Map(bytes);
  void* start = std::aligned_alloc(BlockPool::kAlignment, bytes);
  if (start == nullptr) return std::nullopt;
  return Block(static_cast<std::byte*>(start), bytes);
}

void Release(Block block) {
  if (block.size() >= BlockPool::kHugePageBytes) {
    Unmap(block);
  } else {
    std::free(block.data());
  }
}

}  // namespace

BlockPool::BlockPool(std::chrono::milliseconds patience)
    : patience_(patience), reaper_(&BlockPool::Reap, this) {}

BlockPool::~BlockPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  reaper_.join();
  for (const Kept& kept : kept_) Release(kept.block);
}

std::optional<Block> BlockPool::Take(size_t bytes) {
  bytes += -bytes % kGranuleBytes;
  std::unique_lock lock(mutex_);
  std::optional<Block> block = Reuse(bytes);
  if (!block.has_value()) block = Acquire(bytes);
  if (block.has_value()) used_bytes_ += block->size();
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);

  // A new block has no pages yet, so the old ones are gone before it counts.
  const size_t most_kept = block.has_value() ? peak_used_bytes_ - used_bytes_ + kSlackBytes : 0;
  std::vector<Block> surplus;
  while (kept_bytes_ > most_kept) surplus.push_back(RemoveOldest());
  lock.unlock();
  std::ranges::for_each(surplus, Release);
  // A limit on address space may have been met only because of the kept blocks.
  return block.has_value() || surplus.empty() ? block : Take(bytes);
}

void BlockPool::GiveBack(Block block) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back({.block = block, .expiry = std::chrono::steady_clock::now() + patience_});
  used_bytes_ -= block.size();
  kept_bytes_ += block.size();
  if (std::exchange(reaper_is_idle_, false)) changed_.notify_one();
}

size_t BlockPool::kept_bytes() const {
  const std::scoped_lock lock(mutex_);
  return kept_bytes_;
}

std::optional<Block> BlockPool::Reuse(size_t bytes) {
  // Newest first: it is the likeliest to be in a cache, and the others get to expire.
  for (auto kept = kept_.end(); kept != kept_.begin();) {
    const Block block = (--kept)->block;
    if (block.size() < bytes || block.size() - bytes > std::min(bytes / 8, kSlackBytes)) continue;
    kept_.erase(kept);
    kept_bytes_ -= block.size();
    return block;
  }
  return std::nullopt;
}

Block BlockPool::RemoveOldest() {
  const Block block = kept_.front().block;
  kept_.pop_front();
  kept_bytes_ -= block.size();
  return block;
}

void BlockPool::Reap() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (kept_.empty()) {
      reaper_is_idle_ = true;
      changed_.wait(lock);
      // Sleeping now spares each of a run of requests from waking this thread.
      changed_.wait_for(lock, patience_, [&] { return stopping_; });
    } else if (const auto expiry = kept_.front().expiry;
               std::chrono::steady_clock::now() < expiry) {
      changed_.wait_until(lock, expiry);
    } else {
      const Block block = RemoveOldest();
      peak_used_bytes_ = used_bytes_ + kept_bytes_;
      lock.unlock();
      Release(block);
      lock.lock();
    }
  }
}

}  // namespace tilepool
