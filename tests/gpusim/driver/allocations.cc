// The driver's calls that allocate and free. A pool keeps nothing back: what is freed is free.

#include <cinttypes>

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/machine/global_memory.h"

namespace gpusim {
namespace {

struct Pool {
  Context* context;
  uint64_t most_bytes = 0;  // Zero for no limit of its own.
  uint64_t used_bytes = 0;
};

using Pools = Handles<CUmemoryPool, Pool>;

// What has been allocated on a device, and not yet given to a call that frees.
struct Loan {
  std::shared_ptr<Pool> pool;
  uint64_t bytes;
};

std::map<CUdeviceptr, Loan>& Loans() {
  static auto* const loans = new std::map<CUdeviceptr, Loan>;
  return *loans;
}

std::shared_ptr<Allocation> Lend(const std::shared_ptr<Pool>& pool, uint64_t bytes) {
  Context& context = *pool->context;
  const uint64_t usable = context.model.memory_bytes -
                          std::min(context.model.memory_bytes, GetSettings().withheld_bytes);
  if (bytes > usable - context.used_bytes ||
      (pool->most_bytes && bytes > pool->most_bytes - pool->used_bytes)) {
    Decline(CUDA_ERROR_OUT_OF_MEMORY);
  }
  std::shared_ptr<Allocation> allocation = GlobalMemory::Get().Allocate(context.ordinal, bytes);
  context.used_bytes += bytes;
  pool->used_bytes += bytes;
  Loans()[allocation->address()] = {pool, bytes};
  return allocation;
}

void Repay(CUdeviceptr address) {
  const auto found = Loans().find(address);
  Require(found != Loans().end(), "the address is not that of a live allocation");
  const auto& [pool, bytes] = found->second;
  pool->used_bytes -= bytes;
  pool->context->used_bytes -= bytes;
  Loans().erase(found);
}

CUdeviceptr LendInOrder(const std::shared_ptr<Pool>& pool, uint64_t bytes, Stream& stream) {
  if (bytes == 0) return 0;
  const std::shared_ptr<Allocation> allocation = Lend(pool, bytes);
  allocation->ready = false;
  stream.Enqueue({.work = [allocation] { allocation->ready = true; }});
  return allocation->address();
}

std::shared_ptr<Pool> DefaultPool() { return std::make_shared<Pool>(Pool{&Current()}); }

std::shared_ptr<Allocation> Pinned(const void* pointer) {
  std::shared_ptr<Allocation> allocation =
      GlobalMemory::Get().Find(reinterpret_cast<uint64_t>(pointer));
  Require(allocation && allocation->device() == kHost, "the memory is not pinned");
  return allocation;
}

// The size of each, by its address.
std::map<uint64_t, uint64_t>& Registered() {
  static auto* const ranges = new std::map<uint64_t, uint64_t>;
  return *ranges;
}

}  // namespace

bool IsRegistered(uint64_t address, uint64_t bytes) {
  const auto after = Registered().upper_bound(address);
  if (after == Registered().begin()) return false;
  const auto [start, size] = *std::prev(after);
  return address + bytes <= start + size;
}

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return Call(__func__, [&] {
    *total = Current().model.memory_bytes;
    *free = *total - Current().used_bytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return Call(__func__, [&] {
    Require(bytes > 0, "the size must be positive");
    *address = Lend(DefaultPool(), bytes)->address();
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return Call(__func__, [&] {
    Context& context = Current();
    if (address == 0) return;
    context.Synchronize();
    Repay(address);
    GlobalMemory::Get().Free(address);
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  return Call(__func__, [&] {
    Require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be pinned");
    Require(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
            "the location must be a device");
    *handle = Pools::Add(
        std::make_shared<Pool>(Pool{&ContextOf(properties->location.id), properties->maxSize}));
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  return Call(__func__, [&] { Pools::Remove(handle); });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return Call(__func__, [&] {
    Pools::Get(handle);
    Require(value && attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
                attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            "the attribute cannot be set");
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t) {
  return Call(__func__, [&] { Pools::Get(handle); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return Call(__func__, [&] { *address = LendInOrder(Pools::Get(pool), bytes, StreamOf(stream)); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return Call(__func__, [&] { *address = LendInOrder(DefaultPool(), bytes, StreamOf(stream)); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return Call(__func__, [&] {
    Stream& stream = StreamOf(handle);
    if (address == 0) return;
    Repay(address);
    stream.Enqueue({.work = [address] { GlobalMemory::Get().Free(address); }, .early = true});
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return Call(__func__, [&] {
    Current();
    Require(bytes > 0 && flags < 8, "the size must be positive, and the flags known");
    const std::shared_ptr<Allocation> allocation = GlobalMemory::Get().Allocate(kHost, bytes);
    *pointer = allocation->Data(allocation->address());
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return Call(__func__, [&] {
    Context& context = Current();
    if (!pointer) return;
    const uint64_t address = Pinned(pointer)->address();
    Require(address == reinterpret_cast<uint64_t>(pointer), "the pointer is inside an allocation");
    context.Synchronize();
    GlobalMemory::Get().Free(address);
  });
}

CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return Call(__func__, [&] {
    Current();
    Require(pointer && bytes > 0 && flags == 0, "there must be bytes, and no flags");
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if (IsRegistered(address, 1)) Decline(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    Registered()[address] = bytes;
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return Call(__func__, [&] {
    Current().Synchronize();
    if (Registered().erase(reinterpret_cast<uint64_t>(pointer)) == 0)
      Decline(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return Call(__func__, [&] {
    Current();
    Require(flags == 0, "the flags must be 0");
    Pinned(pointer);
    *address = reinterpret_cast<CUdeviceptr>(pointer);
  });
}

}  // extern "C"

}  // namespace gpusim
