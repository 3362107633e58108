// An executable for a GPU, which is loaded into each of its workers that comes to need it.

#ifndef SERVER_DEVICE_GPU_GPU_PROGRAM_H_
#define SERVER_DEVICE_GPU_GPU_PROGRAM_H_

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/device/device.h"
#include "server/device/gpu/keeper.h"
#include "server/device/gpu/quarantine.h"
#include "server/device/link/questions.h"

namespace tilepool {

// What the kernel cache keeps of a GPU's kernel.
struct CompiledKernel {
  static absl::StatusOr<std::shared_ptr<const CompiledKernel>> Load(std::string_view bytes);

  KernelImage image;
};

// `kernels` has one for each source. `keeper` and `quarantine` must outlive the program.
std::unique_ptr<const Runnable> MakeGpuProgram(
    Executable executable, std::vector<std::shared_ptr<const CompiledKernel>> kernels,
    std::shared_ptr<Requester> requester, Keeper& keeper, Quarantine& quarantine);

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_GPU_PROGRAM_H_
