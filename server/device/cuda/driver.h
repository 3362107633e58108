// The CUDA driver, opened at run time.

#ifndef SERVER_DEVICE_CUDA_DRIVER_H_
#define SERVER_DEVICE_CUDA_DRIVER_H_

#include <cuda.h>

#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// cuda.h turns some of these names into those of their latest versions.
#define TILEPOOL_CUDA_FUNCTIONS(X)  \
  X(cuCtxSetCurrent)                \
  X(cuDeviceGet)                    \
  X(cuDeviceGetAttribute)           \
  X(cuDeviceGetCount)               \
  X(cuDeviceGetName)                \
  X(cuDevicePrimaryCtxRelease)      \
  X(cuDevicePrimaryCtxRetain)       \
  X(cuDriverGetVersion)             \
  X(cuEventCreate)                  \
  X(cuEventDestroy)                 \
  X(cuEventElapsedTime)             \
  X(cuEventRecord)                  \
  X(cuEventSynchronize)             \
  X(cuFuncGetAttribute)             \
  X(cuFuncSetAttribute)             \
  X(cuGraphAddDependencies)         \
  X(cuGraphAddKernelNode)           \
  X(cuGraphCreate)                  \
  X(cuGraphDestroy)                 \
  X(cuGraphExecDestroy)             \
  X(cuGraphExecKernelNodeSetParams) \
  X(cuGraphInstantiate)             \
  X(cuGraphLaunch)                  \
  X(cuInit)                         \
  X(cuLaunchKernelEx)               \
  X(cuMemAllocFromPoolAsync)        \
  X(cuMemFreeAsync)                 \
  X(cuMemFreeHost)                  \
  X(cuMemGetInfo)                   \
  X(cuMemHostAlloc)                 \
  X(cuMemHostRegister)              \
  X(cuMemHostUnregister)            \
  X(cuMemPoolCreate)                \
  X(cuMemPoolDestroy)               \
  X(cuMemPoolSetAttribute)          \
  X(cuMemPoolTrimTo)                \
  X(cuMemcpy2DAsync)                \
  X(cuMemcpyDtoHAsync)              \
  X(cuMemcpyHtoDAsync)              \
  X(cuMemsetD8Async)                \
  X(cuModuleGetFunction)            \
  X(cuModuleLoadData)               \
  X(cuModuleUnload)                 \
  X(cuStreamCreate)                 \
  X(cuStreamDestroy)                \
  X(cuStreamQuery)                  \
  X(cuStreamSynchronize)            \
  X(cuStreamWaitEvent)              \
  X(cuTensorMapEncodeTiled)

namespace tilepool {

// Of a launch whose grid and thread blocks have one dimension.
inline CUlaunchConfig ConfigOf(unsigned grid, unsigned threads, unsigned shared_bytes,
                               CUstream stream) {
  return {.gridDimX = grid,
          .gridDimY = 1,
          .gridDimZ = 1,
          .blockDimX = threads,
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = shared_bytes,
          .hStream = stream};
}

// Thread-safe. Its functions are those of cuda.h, but give statuses: RESOURCE_EXHAUSTED for lack of
// memory, UNAVAILABLE for work that is not finished yet, and otherwise INTERNAL.
class Driver {
 public:
  // Both are called on any thread.
  struct Listener {
    // After this error no CUDA call in this process can work. It does not return.
    std::function<void(std::string_view reason)> on_fault;
    std::function<void(std::string_view message)> log;
  };

  template <typename Signature>
  class Function;

  template <typename... Parameters>
  class Function<CUresult(Parameters...)> {
   public:
    absl::Status operator()(Parameters... arguments) const {
      const CUresult result = pointer_(arguments...);
      return result == CUDA_SUCCESS ? absl::OkStatus() : driver_->Explain(name_, result);
    }

   private:
    friend class Driver;

    const Driver* driver_ = nullptr;
    const char* name_ = nullptr;
    CUresult (*pointer_)(Parameters...) = nullptr;
  };

  // Opens libcuda, which then stays open, and initialises it. The error is one line.
  static absl::StatusOr<std::shared_ptr<const Driver>> Open(Listener listener);

  // For a failure that leaves the state of a device unknown.
  [[noreturn]] void Fault(std::string_view reason) const;

  // For a failure that has no caller to go to.
  void Log(const absl::Status& status) const;

#define TILEPOOL_DECLARE(name) Function<decltype(::name)> name;  // NOLINT(*-macro-parentheses)
  TILEPOOL_CUDA_FUNCTIONS(TILEPOOL_DECLARE)
#undef TILEPOOL_DECLARE

 private:
  Driver(void* library, Listener listener) : library_(library), listener_(std::move(listener)) {}

  template <typename Signature>
  absl::Status Bind(Function<Signature>& function, const char* name);
  absl::Status BindAll();
  absl::Status CheckVersion();
  [[nodiscard]] absl::Status Explain(const char* function, CUresult result) const;

  void* const library_;
  const Listener listener_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_DRIVER_H_
