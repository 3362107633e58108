#include "kernels/emit/emit.h"

#include "kernels/emit/cpu.h"
#include "kernels/emit/cuda.h"

namespace tilepool {

std::string Emit(const Kernel& kernel, const Target& target) {
  return kernel.gpu_nest ? EmitForGpu(kernel, *kernel.gpu_nest) : EmitForCpu(kernel, target.lanes);
}

}  // namespace tilepool
