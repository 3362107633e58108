// Counts a device's memory against its limit, before any of it is allocated.

#ifndef SERVER_POOL_MEMORY_BUDGET_H_
#define SERVER_POOL_MEMORY_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace tilepool {

// Bytes that count as used until this is destroyed.
class Reservation {
 public:
  Reservation(Reservation&& other) noexcept
      : used_(other.used_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&&) = delete;
  ~Reservation() { used_ -= bytes_; }

  // Moves `bytes`, which this must hold, into a reservation of their own.
  Reservation Split(int64_t bytes);

 private:
  friend class MemoryBudget;

  Reservation(std::atomic<int64_t>& used, int64_t bytes) : used_(used), bytes_(bytes) {}

  std::atomic<int64_t>& used_;
  int64_t bytes_;
};

// Thread-safe. It must outlive its reservations.
class MemoryBudget {
 public:
  // `owner` is for messages.
  MemoryBudget(std::string owner, int64_t limit) : owner_(std::move(owner)), limit_(limit) {}

  // Never waits: gives RESOURCE_EXHAUSTED, naming `purpose`, if the bytes are not free now.
  absl::StatusOr<Reservation> Reserve(int64_t bytes, std::string_view purpose);

  [[nodiscard]] int64_t limit() const { return limit_; }
  [[nodiscard]] int64_t used() const { return used_; }

 private:
  const std::string owner_;
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_POOL_MEMORY_BUDGET_H_
