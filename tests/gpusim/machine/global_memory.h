// Device memory and pinned host memory, in one address space.

#ifndef TESTS_GPUSIM_MACHINE_GLOBAL_MEMORY_H_
#define TESTS_GPUSIM_MACHINE_GLOBAL_MEMORY_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace gpusim {

inline constexpr int kHost = -1;  // In place of a device's ordinal.

// Which blocks last used a word, by their serials, and which of its bytes.
struct WordHistory {
  uint32_t writer;
  uint32_t reader;  // The first of its launch.
  uint8_t written;
  uint8_t read;
};

// The host cannot dereference a device address, and no device address is ever used twice.
class Allocation {
 public:
  Allocation(int device, uint64_t bytes);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  int device() const { return device_; }
  uint64_t address() const { return address_; }
  uint64_t bytes() const { return bytes_; }
  bool Holds(uint64_t address, uint64_t bytes) const {
    return address - address_ < bytes_ && bytes <= bytes_ - (address - address_);
  }

  uint8_t* Data(uint64_t address) const { return data_ + (address - address_); }

  // A byte for each byte of the data: 1 once it has been written. The host's own writes cannot be
  // seen, so only a device's are worth checking.
  uint8_t* Written(uint64_t address) const { return Data(address) + bytes_; }

  WordHistory& History(uint64_t address) const { return history_[(address - address_) / 4]; }

  // False until a stream has reached the allocation.
  std::atomic<bool> ready = true;

 private:
  int device_;
  uint64_t bytes_;
  uint8_t* data_;
  WordHistory* history_;
  uint64_t address_;
};

// Thread-safe.
class GlobalMemory {
 public:
  static GlobalMemory& Get();

  std::shared_ptr<Allocation> Allocate(int device, uint64_t bytes);
  void Free(uint64_t address);

  // The allocation that holds `address`, or null.
  std::shared_ptr<Allocation> Find(uint64_t address);

  // The same, for a range that is being accessed. Fails if that is illegal.
  std::shared_ptr<Allocation> Require(uint64_t address, uint64_t bytes, int lane = -1);

 private:
  std::shared_ptr<Allocation> Preceding(uint64_t address);

  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Allocation>> allocations_;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_GLOBAL_MEMORY_H_
