// One launch of one entry point. kernels/tile/cuda/slice.h has the calling convention.

#ifndef SERVER_DEVICE_CUDA_KERNEL_CALL_H_
#define SERVER_DEVICE_CUDA_KERNEL_CALL_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "core/executable/gpu_launch.h"
#include "kernels/tile/cuda/slice.h"
#include "server/device/cuda/cuda_module.h"
#include "server/device/launch/calling.h"

namespace tilepool {

struct KernelCall {
  // Whether the driver would be told just the same.
  [[nodiscard]] bool IsSameAs(const KernelCall& other) const;

  // These keep the function loaded, and say what its tensor maps and scalars are.
  std::shared_ptr<const CudaModule> module;
  std::shared_ptr<const GpuLaunch> launch;

  CUfunction function = nullptr;
  unsigned grid = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
  bool may_fault = false;
  bool may_start_early = false;  // Whether it waits by itself for the launch before it.
  tile::Slice slice;             // The queue sets its addresses, from `scalars` on.
  Arguments arguments;
};

// A call's parameters, as the driver takes them. They point into the call.
class KernelParameters {
 public:
  absl::Status Take(const Driver& driver, KernelCall& call);
  [[nodiscard]] void** pointers() { return pointers_.data(); }

 private:
  std::vector<CUtensorMap> maps_;
  std::vector<void*> pointers_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_KERNEL_CALL_H_
