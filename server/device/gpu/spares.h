// Small blocks of a GPU's memory that are kept, so that a request that keeps coming need not ask
// the worker for them.

#ifndef SERVER_DEVICE_GPU_SPARES_H_
#define SERVER_DEVICE_GPU_SPARES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "server/device/link/questions.h"
#include "server/resources/mutex.h"

namespace tilepool {

// Thread-safe.
class Spares {
 public:
  // The next few that are freed are likely to be wanted again.
  void KeepNextFreed() {
    const MutexLock lock(mutex_);
    to_keep_ = kMostBlocks;
  }

  // The first that was made of its size, so that the order in which they were freed does not
  // matter.
  std::optional<WorkerId> Take(int64_t bytes) {
    const MutexLock lock(mutex_);
    const auto best = std::ranges::min_element(
        blocks_, {}, [&](const Block& block) { return std::pair(block.bytes != bytes, block.id); });
    if (best == blocks_.end() || best->bytes != bytes) return std::nullopt;
    const WorkerId id = best->id;
    blocks_.erase(best);
    return id;
  }

  // Returns the block to release, if there is one: this, or the one that it displaces.
  std::optional<WorkerId> Offer(WorkerId id, int64_t bytes) {
    const MutexLock lock(mutex_);
    if (to_keep_ == 0 || bytes > kLargestBytes) return id;
    --to_keep_;
    blocks_.push_back({.id = id, .bytes = bytes});
    if (blocks_.size() <= kMostBlocks) return std::nullopt;
    const WorkerId oldest = blocks_.front().id;
    blocks_.erase(blocks_.begin());
    return oldest;
  }

 private:
  static constexpr size_t kMostBlocks = 16;
  static constexpr int64_t kLargestBytes = 256 << 10;

  struct Block {
    WorkerId id;
    int64_t bytes;
  };

  Mutex mutex_;
  std::vector<Block> blocks_ ABSL_GUARDED_BY(mutex_);
  size_t to_keep_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_SPARES_H_
