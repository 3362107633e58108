// The driver's calls that copy and fill. A copy between devices carries along which bytes have been
// written, and the host may read those that have not.

#include <cstring>
#include <utility>

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/machine/global_memory.h"

namespace gpusim {
namespace {

constexpr size_t kMostPitch = 0x7fffffff;

struct Side {
  uint64_t address;
  bool on_host;
  size_t pitch = 0;
};

struct Rectangle {
  size_t width;
  size_t height = 1;

  size_t Span(const Side& side) const { return (height - 1) * side.pitch + width; }
};

Side OnHost(const void* pointer) { return {reinterpret_cast<uint64_t>(pointer), true}; }
Side OnDevice(CUdeviceptr address) { return {address, false}; }

// Returns false for the host's own memory, whether or not it is registered.
bool CheckKnown(const Side& side, uint64_t bytes) {
  const std::shared_ptr<Allocation> allocation = GlobalMemory::Get().Find(side.address);
  if (!allocation && side.on_host) {
    Require(side.address != 0, "a pointer is null");
    return false;
  }
  Require(allocation && allocation->Holds(side.address, bytes),
          "out of bounds: the range is not in one allocation");
  Require(!side.on_host || allocation->device() == kHost, "a host pointer is a device's");
  return true;
}

// A side, once its stream has got to the copy.
class Mapped {
 public:
  Mapped(const Side& side, bool known, Rectangle shape)
      : side_(side),
        allocation_(known ? GlobalMemory::Get().Require(side.address, shape.Span(side)) : nullptr) {
  }

  uint8_t* Data(size_t row) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return allocation_ ? allocation_->Data(Address(row)) : reinterpret_cast<uint8_t*>(Address(row));
  }
  uint8_t* Written(size_t row) const {
    return allocation_ && allocation_->device() != kHost ? allocation_->Written(Address(row))
                                                         : nullptr;
  }

 private:
  uint64_t Address(size_t row) const { return side_.address + row * side_.pitch; }

  Side side_;
  std::shared_ptr<Allocation> allocation_;
};

void Move(const Mapped& to, const Mapped& from, Rectangle shape) {
  for (size_t row = 0; row < shape.height; ++row) {
    std::memmove(to.Data(row), from.Data(row), shape.width);
    if (to.Written(row) && from.Written(row)) {
      std::memmove(to.Written(row), from.Written(row), shape.width);
    } else if (to.Written(row)) {
      std::memset(to.Written(row), 1, shape.width);
    }
  }
}

// Pageable memory is read at once, and is written before the call returns.
void Copy(Side to, Side from, Rectangle shape, CUstream handle, bool wait) {
  Stream& stream = StreamOf(handle);
  if (shape.width == 0 || shape.height == 0) return;
  const bool to_known = CheckKnown(to, shape.Span(to));
  const bool from_known = CheckKnown(from, shape.Span(from));
  std::shared_ptr<std::vector<uint8_t>> staged;
  if (!from_known && !IsRegistered(from.address, shape.Span(from))) {
    staged = std::make_shared<std::vector<uint8_t>>(shape.width * shape.height);
    const Side stage{reinterpret_cast<uint64_t>(staged->data()), true, shape.width};
    Move({stage, false, shape}, {from, false, shape}, shape);
    from = stage;
  }
  stream.Enqueue({.work = [=, staged = std::move(staged)] {
    Move({to, to_known, shape}, {from, from_known, shape}, shape);
  }});
  if (!wait && (to_known || IsRegistered(to.address, shape.Span(to)))) return;
  Reach(stream.End());
  Current();
}

void Fill(CUdeviceptr address, uint8_t value, size_t bytes, CUstream handle) {
  Stream& stream = StreamOf(handle);
  if (bytes == 0) return;
  CheckKnown(OnDevice(address), bytes);
  stream.Enqueue({.work = [=] {
    const std::shared_ptr<Allocation> allocation = GlobalMemory::Get().Require(address, bytes);
    std::memset(allocation->Data(address), value, bytes);
    std::memset(allocation->Written(address), 1, bytes);
  }});
}

Side Pitched(CUmemorytype type, const void* host, CUdeviceptr device, size_t x, size_t y,
             size_t pitch, size_t width) {
  Require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE,
          "only host and device memory are simulated");
  Require(pitch >= x + width && pitch <= kMostPitch,
          "a pitch is less than the width, or 2 GiB or more");
  const Side side = type == CU_MEMORYTYPE_HOST ? OnHost(host) : OnDevice(device);
  return {side.address + y * pitch + x, side.on_host, pitch};
}

}  // namespace

extern "C" {

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return Call(__func__, [&] { Copy(OnDevice(to), OnHost(from), {bytes}, nullptr, true); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return Call(__func__, [&] { Copy(OnHost(to), OnDevice(from), {bytes}, nullptr, true); });
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return Call(__func__, [&] { Copy(OnDevice(to), OnDevice(from), {bytes}, nullptr, false); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Call(__func__, [&] { Copy(OnDevice(to), OnHost(from), {bytes}, stream, false); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call(__func__, [&] { Copy(OnHost(to), OnDevice(from), {bytes}, stream, false); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call(__func__, [&] { Copy(OnDevice(to), OnDevice(from), {bytes}, stream, false); });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return Call(__func__, [&] {
    Copy(Pitched(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes, copy->dstY,
                 copy->dstPitch, copy->WidthInBytes),
         Pitched(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes, copy->srcY,
                 copy->srcPitch, copy->WidthInBytes),
         {copy->WidthInBytes, copy->Height}, stream, false);
  });
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t bytes) {
  return Call(__func__, [&] { Fill(address, value, bytes, nullptr); });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  return Call(__func__, [&] { Fill(address, value, bytes, stream); });
}

}  // extern "C"

}  // namespace gpusim
