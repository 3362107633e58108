#include "tests/gpusim/machine/global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <iterator>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/lanes.h"
#include "tests/gpusim/ptx/kernel.h"

namespace gpusim {
namespace {

// Pages cost nothing until they are touched, so only the start of a huge allocation is poisoned.
constexpr uint64_t kMostPoisonedBytes = 64 << 20;

// Addresses are aligned to 256 bytes, as the driver promises, and no better.
uint64_t FreshDeviceAddress(uint64_t bytes) {
  constexpr uint64_t kGap = 1 << 20;
  static std::atomic<uint64_t> next = (uint64_t{2} << 44) + 256;
  return next.fetch_add(RoundUp(bytes, kGap) + kGap);
}

uint64_t HistoryBytes(uint64_t bytes) { return (bytes / 4 + 1) * sizeof(WordHistory); }

uint8_t* MapPages(uint64_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) Fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has too little memory");
  return static_cast<uint8_t*>(pages);
}

}  // namespace

Allocation::Allocation(int device, uint64_t bytes)
    : device_(device),
      bytes_(bytes),
      data_(MapPages(2 * bytes)),
      history_(reinterpret_cast<WordHistory*>(MapPages(HistoryBytes(bytes)))),
      address_(device == kHost ? reinterpret_cast<uint64_t>(data_) : FreshDeviceAddress(bytes)) {
  std::memset(data_, kPoison, std::min(bytes, kMostPoisonedBytes));
}

Allocation::~Allocation() {
  munmap(data_, 2 * bytes_);
  munmap(history_, HistoryBytes(bytes_));
}

GlobalMemory& GlobalMemory::Get() {
  static auto* const memory = new GlobalMemory;
  return *memory;
}

std::shared_ptr<Allocation> GlobalMemory::Allocate(int device, uint64_t bytes) {
  auto allocation = std::make_shared<Allocation>(device, bytes);
  const std::scoped_lock lock(mutex_);
  return allocations_[allocation->address()] = allocation;
}

void GlobalMemory::Free(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  allocations_.erase(address);
}

std::shared_ptr<Allocation> GlobalMemory::Preceding(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto after = allocations_.upper_bound(address);
  return after == allocations_.begin() ? nullptr : std::prev(after)->second;
}

std::shared_ptr<Allocation> GlobalMemory::Find(uint64_t address) {
  const std::shared_ptr<Allocation> allocation = Preceding(address);
  return allocation && allocation->Holds(address, 1) ? allocation : nullptr;
}

std::shared_ptr<Allocation> GlobalMemory::Require(uint64_t address, uint64_t bytes, int lane) {
  std::shared_ptr<Allocation> allocation = Preceding(address);
  if (!allocation || !allocation->Holds(address, bytes)) {
    const std::string near =
        allocation ? Format(", at offset %" PRIu64 " from an allocation of %" PRIu64 " bytes",
                            address - allocation->address(), allocation->bytes())
                   : "";
    Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
         "out of bounds or freed: %" PRIu64 " bytes of global memory at %#" PRIx64 "%s", bytes,
         address, near.c_str());
  }
  if (!allocation->ready) {
    Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
         "memory at %#" PRIx64 " is used with no wait for the stream that allocates it", address);
  }
  return allocation;
}

}  // namespace gpusim
