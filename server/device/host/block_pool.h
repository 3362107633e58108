// Large blocks of host memory, kept for a while after use so that their pages need not fault again.

#ifndef SERVER_DEVICE_HOST_BLOCK_POOL_H_
#define SERVER_DEVICE_HOST_BLOCK_POOL_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/types/span.h"

namespace tilepool {

// Thread-safe. Kept blocks never raise the peak of the memory in use by more than kSlackBytes.
class BlockPool {
 public:
  using Block = absl::Span<std::byte>;

  // The C library would hand blocks of this size back to the system, and take them again at once.
  static constexpr size_t kLeastBytes = size_t{256} << 10;
  static constexpr size_t kAlignment = 64;
  static constexpr size_t kHugePageBytes = size_t{2} << 20;
  static constexpr size_t kSlackBytes = size_t{32} << 20;

  // A block that goes unused for `patience` is returned to the system. The default outlasts a
  // training step, whose old weights are the next one's new ones.
  explicit BlockPool(std::chrono::milliseconds patience = std::chrono::seconds(10));

  // Every block must have been given back.
  ~BlockPool();

  // At least `bytes`, or nothing if the system refuses. One that fills a huge page starts on one.
  std::optional<Block> Take(size_t bytes);
  void GiveBack(Block block);

  [[nodiscard]] size_t kept_bytes() const;

 private:
  struct Kept {
    Block block;
    std::chrono::steady_clock::time_point expiry;
  };

  // These need `mutex_`.
  std::optional<Block> Reuse(size_t bytes);
  Block RemoveOldest();

  void Reap();

  const std::chrono::milliseconds patience_;

  mutable std::mutex mutex_;  // Guards all that follows.
  std::condition_variable changed_;
  std::deque<Kept> kept_;  // Oldest first.
  size_t kept_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_used_bytes_ = 0;  // Since the last block expired.
  bool reaper_is_idle_ = false;
  bool stopping_ = false;

  std::thread reaper_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_HOST_BLOCK_POOL_H_
