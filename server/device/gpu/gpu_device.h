// One GPU, as a device.

#ifndef SERVER_DEVICE_GPU_GPU_DEVICE_H_
#define SERVER_DEVICE_GPU_GPU_DEVICE_H_

#include <memory>
#include <string>

#include "kernels/jit/kernel_cache.h"
#include "server/device/device.h"
#include "server/device/gpu/gpu_program.h"
#include "server/device/gpu/keeper.h"

namespace tilepool {

// The GPUs of one architecture share one.
using GpuKernelCache = KernelCache<CompiledKernel>;

// Unless it `is_trusted`, it tests its leaves before its first use.
std::unique_ptr<Device> MakeGpuDevice(std::string name, Card card, std::unique_ptr<Keeper> keeper,
                                      std::shared_ptr<GpuKernelCache> cache, bool is_trusted);

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_GPU_DEVICE_H_
