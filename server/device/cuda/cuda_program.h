// An executable compiled for a GPU, and its launches.

#ifndef SERVER_DEVICE_CUDA_CUDA_PROGRAM_H_
#define SERVER_DEVICE_CUDA_CUDA_PROGRAM_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/device/cuda/cuda_module.h"
#include "server/device/cuda/kernel_queue.h"
#include "server/device/device.h"

namespace tilepool {

// `modules` has one for each source, in the context of `queue`, which must outlive the program.
absl::StatusOr<std::unique_ptr<const Runnable>> MakeCudaProgram(
    Executable executable, std::vector<std::shared_ptr<const CudaModule>> modules, const Gpu& gpu,
    KernelQueue& queue);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_CUDA_PROGRAM_H_
