#include "kernels/emit/emit.h"

#include "kernels/emit/cpu.h"
#include "kernels/emit/cpu_attention.h"
#include "kernels/emit/cuda.h"
#include "kernels/emit/rowwise.h"

namespace tilepool {

std::string Emit(const Kernel& kernel, const Target& target) {
  if (kernel.rowwise) return EmitRowwise(kernel, *kernel.rowwise, target);
  if (kernel.attention && !kernel.gpu_nest) return EmitAttentionForCpu(kernel, target);
  return kernel.gpu_nest ? EmitForGpu(kernel, *kernel.gpu_nest) : EmitForCpu(kernel, target.lanes);
}

}  // namespace tilepool
